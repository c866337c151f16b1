#include "clients/conda_solve.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/url.hpp"
#include "clients/clients.hpp"

namespace envctl::clients {
namespace {

std::string conda_spec(const Requirement& wanted) {
  return wanted.str().substr(kCondaPrefix.size());
}

// micromamba lists its reasons, and conda has one message.
Conflict conflict_of(const Outcome& outcome, const std::vector<Requirement>& wanted) {
  const Json report = Json::parse(outcome.out, nullptr, false);
  std::string reasons, tree;
  if (report.is_object()) {
    // Only the logged tree has each package's bare name, and those that do not exist.
    for (const Json& each : report.value("log_history", Json::array())) {
      const std::string message = each.is_object() ? each.value("message", "") : each.dump();
      if (contains(message, "not solve") || contains(message, "does not exist") ||
          contains(message, "nothing provides"))
        tree += message + "\n";
    }
    for (const Json& each : report.value("solver_problems", Json::array())) {
      if (each != "unsupported request") reasons += each.get<std::string>() + "\n";
    }
    const bool has_problems = !reasons.empty();
    for (const std::string_view line : split_lines(tree)) {
      if (!has_problems || contains(line, "does not exist")) reasons += fmt::format("{}\n", line);
    }
    const std::string kind = report.value("exception_name", "");
    if (contains(kind, "Unsatisfiable") || contains(kind, "NotFound"))
      reasons = report.value("message", kind);
  }
  if (reasons.empty()) {
    throw Error("the conda client cannot ask conda-forge for {}{}", conda_spec(wanted.front()),
                quote_tail(redact(outcome.out + "\n" + outcome.err)))
        .hint("check that it can reach conda-forge from this node")
        .with_kind(Error::Kind::outage);
  }
  Strings specs, involved;
  for (const Requirement& each : wanted) {
    if (contains(specs, conda_spec(each))) continue;
    specs.push_back(conda_spec(each));
    if (mentions(reasons + tree, each.name.substr(kCondaPrefix.size())))
      involved.push_back(each.name);
  }
  return {Error("conda-forge has no solution for {}:{}", fmt::join(specs, ", "),
                quote_tail(redact(reasons), 12))
              .hint("check the names and versions with your conda client's `search`")
              .about(contains(reasons, "requires python") ? "python"
                     : involved.empty()                   ? ""
                                                          : involved.front()),
          involved};
}

// Virtual packages (`__glibc`, `__cuda`) are left out: the target's facts take their place.
std::vector<Dependency> conda_dependencies(const Json& package, const char* key) {
  std::vector<Dependency> dependencies;
  if (!package.contains(key)) return dependencies;
  for (const Json& item : package.at(key)) {
    const auto spec = item.get<std::string>();
    if (spec.starts_with("__")) continue;
    dependencies.push_back({Requirement::parse(fmt::format("{}{}", kCondaPrefix, spec)), ""});
  }
  std::ranges::sort(dependencies, {},
                    [](const Dependency& each) { return each.requirement.str(); });
  return dependencies;
}

std::optional<Version> stated_glibc(const Json& package) {
  for (const Json& item : package.value("depends", Json::array())) {
    const auto spec = item.get<std::string>();
    if (spec.starts_with("__glibc >="))
      return Version::try_parse(split_once(split_once(spec, ">=").second, ",").first);
  }
  return std::nullopt;
}

Record conda_record(const Json& package, Arch arch) {
  return {.name = package.at("name").get<std::string>(),
          .version = Version::parse(package.at("version").get<std::string>()),
          .build = package.at("build").get<std::string>(),
          .origin = CondaFile(),
          .arch = arch,
          .file = package.at("fn").get<std::string>(),
          .sha256 = package.at("sha256").get<std::string>(),
          .size = package.at("size").get<uint64_t>(),
          .depends = conda_dependencies(package, "depends"),
          .constrains = conda_dependencies(package, "constrains"),
          .glibc = stated_glibc(package)};
}

}  // namespace

Answer<std::vector<Record>> solve_on_conda(const std::vector<Requirement>& wanted,
                                           const CondaPlatform& platform, const Path& scratch) {
  Command conda = require_conda();
  (*conda.variables)["CONDA_SUBDIR"] = names_of(platform.arch).conda;
  if (platform.cuda) (*conda.variables)["CONDA_OVERRIDE_CUDA"] = *platform.cuda;
  if (platform.glibc) (*conda.variables)["CONDA_OVERRIDE_GLIBC"] = *platform.glibc;
  // Otherwise conda, and mamba 1, would describe only the packages that their cache lacks.
  if (Path(conda.argv[0]).filename() != "micromamba")
    (*conda.variables)["CONDA_PKGS_DIRS"] = (scratch / "pkgs").native();
  conda.argv.insert(conda.argv.end(), {"create", "--dry-run", "--json", "--yes", "--prefix",
                                       (scratch / "prefix").native(), "--override-channels",
                                       "--channel", "conda-forge"});
  for (const Requirement& each : wanted) {
    if (!contains(conda.argv, conda_spec(each))) conda.argv.push_back(conda_spec(each));
  }
  const Outcome outcome = run(conda);
  if (!outcome.ok()) return conflict_of(outcome, wanted);

  const Json actions = parse_json(outcome.out, conda.argv[0]).at("actions");
  std::vector<Record> records;
  // micromamba describes every package under LINK; conda does so only under FETCH.
  for (const char* action : {"LINK", "FETCH"}) {
    for (const Json& package : actions.value(action, Json::array())) {
      if (!package.contains("fn") ||
          contains(records, package.at("fn").get<std::string>(), &Record::file))
        continue;
      records.push_back(with_context(package.at("fn").get<std::string>(),
                                     [&] { return conda_record(package, platform.arch); }));
    }
  }
  for (const Json& package : actions.value("LINK", Json::array())) {
    const std::string name = package.value("name", "");
    if (contains(records, name, &Record::name)) continue;
    throw Error("`{}` chose {}, and does not say which file that is", conda.argv[0], name)
        .hint("put micromamba on PATH");
  }
  return records;
}

}  // namespace envctl::clients
