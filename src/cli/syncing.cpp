#include "cli/syncing.hpp"

#include "base/json.hpp"
#include "build/plan.hpp"
#include "catalog/proofs.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "ops/add_request.hpp"
#include "solve/solve.hpp"

namespace envctl::cli {
namespace {

bool is_installed(const Record& record) {
  return record.source != Source::group;
}

const char* from_base(const Record& record) {
  return record.source == Source::base ? " (the base's)" : "";
}

Json lock_as_json(const Lock& lock, const std::vector<Capability>& stack) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json report{{"stack", Json::object()}, {"packages", Json::array()}};
  for (const auto& [name, version] : stack) report["stack"][name] = version.str();
  for (const Record& record : lock.packages) {
    if (!is_installed(record)) continue;
    report["packages"].push_back({{"name", record.name},
                                  {"version", record.version.str()},
                                  {"source", source_name(record.source)},
                                  {"file", or_null(record.file)},
                                  {"sha256", or_null(record.sha256)}});
  }
  report["repairs"] = Json::array();
  for (const Repair& each : lock.repairs) {
    report["repairs"].push_back({{"kind", each.kind == Repair::Kind::add ? "add" : "hold-back"},
                                 {"spec", each.requirement.str()},
                                 {"reason", each.reason}});
  }
  report["least_driver"] = or_null(lock.least_driver ? lock.least_driver->str() : "");
  return report;
}

std::vector<build::PlannedBuild> builds_to_come(const ops::Workspace& workspace, const Lock& lock) {
  if (!contains(lock.packages, true, [](const Record& each) { return each.recipe.has_value(); }))
    return {};
  return build::plan_builds(lock, workspace.store(), workspace.fetch_options());
}

Json builds_as_json(const std::vector<build::PlannedBuild>& builds) {
  Json list = Json::array();
  for (const build::PlannedBuild& each : builds) {
    list.push_back({{"name", each.record->name},
                    {"version", each.record->version.str()},
                    {"seconds", each.seconds ? Json(*each.seconds) : Json()},
                    {"may_be_prebuilt", each.may_be_prebuilt}});
  }
  return list;
}

std::string describe_build(const build::PlannedBuild& build) {
  return fmt::format(
      "Would build {}: {}{}", build.record->label(),
      build.seconds ? rough_duration(*build.seconds) + " on this node" : "its recipe gives no time",
      build.may_be_prebuilt ? ", unless its makers have a wheel that fits" : "");
}

std::string stack_line(const Lock& lock, const std::vector<Capability>& stack) {
  std::string line = fmt::to_string(fmt::join(to_strings(stack), ", "));
  if (lock.least_driver) {
    line += fmt::format(" (for {}; needs driver {} or newer)",
                        fmt::join(to_strings(lock.target.gpus), ", "), lock.least_driver->str());
  }
  return replace_all(line, "for ; ", "");
}

std::string python_spec(const std::string& typed) {
  const auto version = Version::try_parse(typed);
  if (version)
    return fmt::format("python=={}{}", version->str(), version->release().size() < 3 ? ".*" : "");
  if (typed.find_first_of("<>=!~") == 0) return "python" + typed;
  throw Error("`--python {}` is not a version", typed)
      .hint("write `--python 3.11`; to build on an installed Python, use `--base`")
      .usage();
}

void state_limits(TomlEditor& editor, const Arguments& arguments) {
  try {
    for (const std::string& spec : arguments.values("--override")) {
      const Requirement range = Requirement::parse(spec);
      editor.put_item("overrides", range.str(), [&](const std::string& old) {
        return Requirement::parse(old).name == range.name;
      });
    }
    if (const auto day = arguments.value("--exclude-newer")) {
      require_day(*day);
      editor.set("", "exclude-newer", toml_string(*day));
    }
  } catch (Error& error) {
    throw std::move(error).usage();
  }
}

}  // namespace

Option srun_option() {
  return {"--srun", "OPTIONS", "Compile on a compute node, which `srun OPTIONS` asks Slurm for"};
}

std::vector<Option> sync_options() {
  return {prefix_option(),
          {"--offline", "", "Use only the store and a mirror that is a directory"},
          {"--no-bytecode", "", "Do not precompile Python files; imports will be slower"},
          {"--no-trial", "", "Do not try the imports before the environment goes live"},
          {"--allow-broken", "", "Install even if a package does not import or link"},
          srun_option(),
          {"--dry-run", "", "Solve and report, but change nothing"},
          json_option()};
}

ops::Workspace workspace_at(const Path& folder, const Arguments& arguments, Console& console) {
  const auto prefix = arguments.value("--prefix");
  return {folder,
          prefix ? absolute_path(*prefix) : folder / ".envctl",
          {.offline = arguments.has("--offline"),
           .bytecode = !arguments.has("--no-bytecode"),
           .trial = !arguments.has("--no-trial"),
           .allow_broken = arguments.has("--allow-broken"),
           .srun = arguments.value("--srun")},
          console};
}

ops::Workspace project_workspace(const Arguments& arguments, Console& console) {
  if (const auto folder = find_project()) return workspace_at(*folder, arguments, console);
  throw Error("there is no `envctl.toml` in `{}` or above it", fs::current_path())
      .hint("start a project with `envctl create`, as in `envctl create --profile cpu`");
}

ops::Workspace any_workspace(const Arguments& arguments, Console& console) {
  const auto prefix = arguments.value("--prefix");
  const Path fallback = prefix ? absolute_path(*prefix).parent_path() : fs::current_path();
  return workspace_at(find_project().value_or(fallback), arguments, console);
}

std::vector<Option> package_options() {
  return {
      {"-r,--requirements", path_value("FILE"),
       "Take the packages of a requirements.txt or environment.yml", true},
      {"-e,--editable", path_value("DIR"), "Use this source directory in place", true},
      {"--python", "VERSION",
       "The Python to use, such as 3.11 (default: one that the packages have wheels for)"},
      {"--override", "SPEC", "Use this range, whatever other packages ask of that package", true},
      {"--exclude-newer", "DATE",
       "Take no Python package that was published after this day (YYYY-MM-DD)"}};
}

int add_and_report(const ops::Workspace& workspace, ops::SyncRequest request,
                   const Arguments& arguments, Console& console) {
  Strings specs = arguments.operands;
  if (const auto python = arguments.value("--python")) specs.push_back(python_spec(*python));
  ops::AddRequest additions(workspace, specs, arguments.values("--editable"),
                            arguments.values("--requirements"));
  request.edit = [&, first = request.edit](TomlEditor& editor) {
    if (first) first(editor);
    additions.apply(editor);
    state_limits(editor, arguments);
  };
  request.approve = [&](const Lock& lock) { additions.check(lock); };
  while (true) {
    try {
      return sync_and_report(workspace, request, arguments, console);
    } catch (Error& error) {
      if (additions.relax(error)) continue;
      additions.locate(error);
      throw;
    }
  }
}

Strings differences(const Lock& before, const Lock& after) {
  std::map<std::string, std::pair<const Record*, const Record*>> pairs;
  for (const Record& record : before.packages) pairs[record.key()].first = &record;
  for (const Record& record : after.packages) pairs[record.key()].second = &record;
  Strings lines;
  for (const auto& [key, pair] : pairs) {
    const auto [was, is] = pair;
    if (!is_installed(is != nullptr ? *is : *was)) continue;
    if (was == nullptr) {
      lines.push_back("+ " + is->label() + from_base(*is));
    } else if (is == nullptr) {
      lines.push_back("- " + was->label() + from_base(*was));
    } else if (was->version != is->version) {
      lines.push_back(fmt::format("~ {} -> {}", was->label(), is->version.str()));
    } else if (solve::identity_of(*was) != solve::identity_of(*is) || was->sha256 != is->sha256) {
      lines.push_back(fmt::format("~ {} (another build)", is->label()));
    }
  }
  return lines;
}

int sync_and_report(const ops::Workspace& workspace, ops::SyncRequest request,
                    const Arguments& arguments, Console& console) {
  request.dry_run = arguments.has("--dry-run");
  ops::SyncResult result = ops::sync(workspace, request);
  const bool idle = !request.dry_run && result.generation.empty();
  if (idle) console.note(fmt::format("Nothing to do: {} is up to date", workspace.prefix()));
  if (idle && !arguments.has("--json")) return kDone;

  const auto stack = catalog::stack_of(StackNames::builtin().stack, result.lock);
  const auto builds =
      request.dry_run ? builds_to_come(workspace, result.lock) : std::vector<build::PlannedBuild>();
  if (arguments.has("--json")) {
    Json report = lock_as_json(result.lock, stack);
    if (request.dry_run) report["builds"] = builds_as_json(builds);
    console.print(format_json(report));
  }
  if (idle) return kDone;
  if (result.previous || (request.dry_run && !arguments.has("--json"))) {
    for (const std::string& line : differences(result.previous.value_or(Lock()), result.lock)) {
      request.dry_run && !arguments.has("--json") ? console.print(line + "\n") : console.note(line);
    }
  }
  for (const build::PlannedBuild& each : builds) console.note(describe_build(each));
  console.note(request.dry_run
                   ? "Would install " + stack_line(result.lock, stack)
                   : fmt::format("{} in {}: {}",
                                 result.is_broken ? "Installed, but not working," : "Ready",
                                 workspace.prefix(), stack_line(result.lock, stack)));
  return kDone;
}

}  // namespace envctl::cli
