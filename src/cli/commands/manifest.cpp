#include "base/json.hpp"
#include "catalog/curate.hpp"
#include "catalog/proofs.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

int manifest_add(const Arguments& arguments, Console& console) {
  const auto folder = arguments.value("--manifest");
  if (!folder) {
    throw Error("`envctl manifest add` needs a directory to write into")
        .hint("name one with `--manifest DIR`, and give `envctl create` the same")
        .usage();
  }
  catalog::Curation curation{*folder, arguments.operands, {}, !arguments.has("--no-deps")};
  if (const auto arch = arguments.value("--arch")) curation.arch = parse_arch(*arch);
  const std::string pythons = arguments.value("--python").value_or("3.11,3.12");
  for (const std::string_view each : split(pythons, ','))
    curation.pythons.push_back(Version::parse(each));
  const auto written = catalog::curate(curation, console);
  console.note(fmt::format("Wrote {} into {}", counted(written.size(), "record"), *folder));
  return kDone;
}

int manifest_check(const Arguments& arguments, Console& console) {
  std::vector<catalog::Proof> proofs;
  for (const Arch arch : kArchs)
    std::ranges::move(catalog::prove(stated_manifest(arguments, arch)), std::back_inserter(proofs));
  const auto failed = [](const catalog::Proof& proof) { return !proof.failure.empty(); };
  Json list = Json::array();
  std::vector<Strings> rows;
  for (const catalog::Proof& proof : proofs) {
    const std::string target = describe(proof.target);
    list.push_back({{"subject", proof.subject},
                    {"target", target},
                    {"ok", !failed(proof)},
                    {"detail", failed(proof) ? proof.failure : proof.stack}});
    rows.push_back({proof.subject, target, failed(proof) ? "FAILED" : proof.stack});
  }
  if (arguments.has("--json")) {
    console.print(format_json({{"proofs", list}}));
  } else {
    console.print_table(rows);
  }
  for (const catalog::Proof& proof : proofs) {
    if (!failed(proof)) continue;
    console.print_error(Error("{} ({}): {}", proof.subject, describe(proof.target), proof.failure));
  }
  return std::ranges::any_of(proofs, failed) ? kFailed : kDone;
}

}  // namespace

CommandSpec manifest_command() {
  const CommandSpec add{
      .name = "add",
      .summary = "Fetch packages, measure their binaries and write their records",
      .operands = {"SPEC", "A requirement, conda::NAME, a wheel or a directory of wheels", 1,
                   Operands::kAny},
      .options = {{"--manifest", path_value("DIR"), "The directory to write into"},
                  {"--python", "VERSIONS", "The Pythons to fetch wheels for (default: 3.11,3.12)"},
                  {"--arch", "NAME", "The architecture to fetch for (default: this node's)"},
                  {"--no-deps", "", "Leave out the packages that they depend on"}},
      .examples = {"envctl manifest add --manifest site torch==2.4.1",
                   "envctl manifest add --manifest site conda::python=3.13",
                   "envctl manifest add --manifest site ./wheels"},
      .action = manifest_add};
  const CommandSpec check{.name = "check",
                          .summary = "Prove that every profile and recipe solves",
                          .options = {manifest_option(), json_option()},
                          .examples = {"envctl manifest check --manifest site"},
                          .action = manifest_check};
  return {.name = "manifest",
          .group = Group::catalogue,
          .summary = "Extend or check the catalogue of packages",
          .subcommands = {add, check}};
}

}  // namespace envctl::cli
