#include "base/json.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/reading.hpp"
#include "cli/syncing.hpp"
#include "ops/maintenance.hpp"

namespace envctl::cli {
namespace {

// A purge can take thousands of files; `--json` lists them all.
constexpr size_t kMostFaultLines = 30;

const char* name_of(env::Fault::Kind kind) {
  return kind == env::Fault::Kind::missing ? "missing" : "altered";
}

std::string report_as_text(const ops::VerifyReport& report) {
  Strings lines;
  for (const auto& [kind, path, owner] : report.faults) {
    lines.push_back(
        fmt::format("{}: {} ({})\n", name_of(kind), path, owner.empty() ? "envctl" : owner));
  }
  for (const auto& [key, paths] : report.damage) {
    std::string what = paths.empty() ? "its index" : paths[0];
    if (paths.size() > 1) what += " and " + counted(paths.size() - 1, "other file");
    lines.push_back(fmt::format("damaged in the store: {} (entry {})\n", what, key.substr(0, 16)));
  }
  if (lines.size() > kMostFaultLines + 1) {
    lines[kMostFaultLines] = fmt::format("and {} more\n", lines.size() - kMostFaultLines);
    lines.resize(kMostFaultLines + 1);
  }
  return fmt::to_string(fmt::join(lines, ""));
}

std::string report_as_json(const ops::VerifyReport& found, bool repaired) {
  Json report{{"environment", Json::array()}, {"store", Json::array()}, {"repaired", repaired}};
  for (const auto& [kind, path, owner] : found.faults) {
    report["environment"].push_back({{"kind", name_of(kind)},
                                     {"path", path},
                                     {"package", owner.empty() ? Json() : Json(owner)}});
  }
  for (const auto& [key, paths] : found.damage) {
    report["store"].push_back({{"key", key}, {"paths", paths}});
  }
  return format_json(report);
}

int verify_files(const Arguments& arguments, Console& console) {
  const bool with_store = !arguments.has("--skip-store");
  const sync::Workspace workspace = any_workspace(arguments, console);
  std::optional<env::Generation> generation;
  if (find_project() || arguments.has("--prefix") || arguments.has("--generation") || !with_store)
    generation = locate_generation(arguments);
  const ops::VerifyReport found = ops::verify(workspace, generation, with_store);
  if (!arguments.has("--json")) console.print(report_as_text(found));
  const bool repair = !found.ok() && arguments.has("--repair");
  if (repair) ops::repair(workspace, generation, found);
  if (arguments.has("--json")) console.print(report_as_json(found, repair));

  if (found.ok()) {
    Strings subjects;
    if (generation) subjects.push_back(generation->root.native());
    if (with_store) subjects.emplace_back("the store");
    console.note(fmt::format("No file is missing or altered in {}", fmt::join(subjects, " or ")));
    return kDone;
  }
  const std::string tally =
      fmt::format("{} of the environment and {} of the store", counted(found.faults.size(), "file"),
                  counted(found.damage.size(), "entry"));
  if (!repair) throw Error("found damage to {}", tally).hint("add `--repair` to fix it");
  console.note("Repaired " + tally);
  if (!found.damage.empty()) {
    console.note("Other environments and generations may share the damaged files; verify them too");
  }
  return kDone;
}

}  // namespace

CommandSpec verify_command() {
  const std::vector<Option> own{
      {"--repair", "", "Repair what is found, without disturbing running jobs"},
      {"--skip-store", "", "Read only the environment"},
      {"--offline", "", "Repair only from the store and a mirror that is a directory"}};
  return {.name = "verify",
          .group = Group::diagnose,
          .summary = "Find missing and altered files in the environment and the store",
          .options = own + reading_options(),
          .examples = {"envctl verify", "envctl verify --repair --generation g2"},
          .action = verify_files};
}

}  // namespace envctl::cli
