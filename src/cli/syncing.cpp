#include "cli/syncing.hpp"

#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/sync_report.hpp"

namespace envctl::cli {
namespace {

std::string python_spec(const std::string& typed) {
  const auto version = Version::try_parse(typed);
  if (version)
    return fmt::format("python=={}{}", version->str(), version->release().size() < 3 ? ".*" : "");
  if (typed.find_first_of("<>=!~") == 0) return "python" + typed;
  throw Error("`--python {}` is not a version", typed)
      .hint("write `--python 3.11`; to build on an installed Python, use `--base`")
      .usage();
}

void take_limits(sync::Settings& settings, const Arguments& arguments) {
  try {
    for (const std::string& spec : arguments.values("--override"))
      settings.overrides.push_back(Requirement::parse(spec));
    settings.exclude_newer = arguments.value("--exclude-newer");
    if (settings.exclude_newer) require_day(*settings.exclude_newer);
  } catch (Error& error) {
    throw std::move(error).usage();
  }
}

Strings names_given(const Arguments& arguments, const std::string& option) {
  Strings names;
  for (const std::string& list : arguments.values(option)) {
    for (const std::string_view each : split(list, ',')) names.emplace_back(trim(each));
  }
  return names;
}

}  // namespace

Option srun_option() {
  return {"--srun", "OPTIONS", "Compile on a compute node, which `srun OPTIONS` asks Slurm for"};
}

std::vector<Option> sync_options() {
  return {env_option(),
          prefix_option(),
          {"--offline", "", "Use only the store and a mirror that is a directory"},
          {"--no-bytecode", "", "Do not precompile Python files; imports will be slower"},
          {"--no-trial", "", "Do not try the imports before the environment goes live"},
          {"--allow-broken", "", "Install even if a package does not import or link"},
          srun_option(),
          {"--dry-run", "", "Solve and report, but change nothing"},
          json_option()};
}

sync::Workspace workspace_at(const Path& folder, const Arguments& arguments, Console& console) {
  const auto prefix = arguments.value("--prefix");
  return {folder,
          chosen_environment(arguments),
          prefix ? absolute_path(*prefix) : Path(),
          {.offline = arguments.has("--offline"),
           .bytecode = !arguments.has("--no-bytecode"),
           .compiles_nothing = arguments.has(kKeepsPackages),
           .trial = !arguments.has("--no-trial"),
           .allow_broken = arguments.has("--allow-broken"),
           .loosen = arguments.has("--loosen"),
           .locked = arguments.has("--locked"),
           .command = arguments.value("--try").value_or(""),
           .srun = arguments.value("--srun")},
          console};
}

sync::Workspace project_workspace(const Arguments& arguments, Console& console) {
  if (const auto folder = find_project()) return workspace_at(*folder, arguments, console);
  throw Error("there is no `envctl.toml` in `{}` or above it", folder_of_command())
      .hint("start a project with `envctl create`, as in `envctl create --profile cpu`");
}

sync::Workspace any_workspace(const Arguments& arguments, Console& console) {
  const auto prefix = arguments.value("--prefix");
  const Path fallback = prefix ? absolute_path(*prefix).parent_path() : folder_of_command();
  return workspace_at(find_project().value_or(fallback), arguments, console);
}

std::vector<Option> package_options() {
  return {
      {"-r,--requirements", path_value("FILE"),
       "Take the packages of a requirements.txt, pyproject.toml, environment.yml or pylock.toml",
       true},
      {"--for", path_value("FILE"), "Make the environment fit this Python program, from now on",
       true},
      {"--try", "COMMAND", "A short command that must work in the trial's sandbox"},
      {"--loosen", "", "Give up those of a list's pins, hashes and channels that cannot be met"},
      {"--group", "NAME", "Also take this dependency group of the pyproject.toml", true},
      {"--extra", "NAME", "Also take this extra of the pyproject.toml", true},
      {"-e,--editable", path_value("DIR"), "Use this source directory in place", true},
      {"--python", "VERSION",
       "The Python to use, such as 3.11 (default: one that the packages have wheels for)"},
      {"--override", "SPEC", "Use this range, whatever other packages ask of that package", true},
      {"--exclude-newer", "DATE",
       "Take no Python package that was published after this day (YYYY-MM-DD)"}};
}

int add_and_report(const sync::Workspace& workspace, sync::Job job, const Arguments& arguments,
                   Console& console) {
  if (arguments.has("--no-trial") && arguments.has("--try"))
    throw Error("`--try` is part of the trial").hint("leave out `--no-trial`").usage();
  job.settings.programs = arguments.values("--for");
  job.wanted = {arguments.operands,
                arguments.values("--editable"),
                arguments.values("--requirements"),
                {names_given(arguments, "--extra"), names_given(arguments, "--group")},
                arguments.value("--from"),
                job.wanted.finds_lists};
  if (const auto python = arguments.value("--python"))
    job.wanted.typed.push_back(python_spec(*python));
  take_limits(job.settings, arguments);
  return sync_and_report(workspace, std::move(job), arguments, console);
}

int sync_and_report(const sync::Workspace& workspace, sync::Job job, const Arguments& arguments,
                    Console& console) {
  job.dry_run = arguments.has("--dry-run");
  sync::History history;
  sync::Result result;
  try {
    result = sync::carry_out(workspace, job, history);
  } catch (const Error& error) {
    if (arguments.has("--json") && !history.empty()) report_refusal(error, history, console);
    throw;
  }
  return report_sync(workspace, job, result, history, arguments, console);
}

}  // namespace envctl::cli
