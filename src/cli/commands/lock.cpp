#include "base/files.hpp"
#include "cli/describing.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "sync/locking.hpp"
#include "sync/sync.hpp"

namespace envctl::cli {
namespace {

int check_locks(Arguments arguments, Console& console) {
  for (const auto& [name, values] : arguments.options) {
    if (!contains(Strings{"--check", "--env", "--offline"}, name))
      throw Error("`--check` changes nothing, so it takes no `{}`", name)
          .hint("leave one out")
          .usage();
  }
  if (!arguments.operands.empty())
    throw Error("`--check` changes nothing, so it takes no packages")
        .hint("leave them out")
        .usage();
  const sync::Workspace unlocked = project_workspace(arguments, console);
  arguments.options["--locked"] = {};
  const sync::Workspace chosen = project_workspace(arguments, console);
  Strings names{chosen.environment()};
  if (!arguments.has("--env")) {
    names = chosen.parse(read_file(chosen.project_file())).environments;
    names.insert(names.begin(), "");
  }
  for (const std::string& name : names) {
    const sync::Workspace each = chosen.of_environment(name);
    sync::carry_out(each, {.lock_only = true, .alone = true, .dry_run = true});
    // `--locked` holds to a lock's layouts, and `create` would not.
    const std::string reason =
        sync::staleness(unlocked.of_environment(name), each.parse(read_file(each.project_file())),
                        read_lock(each.lock_file()));
    if (!reason.empty())
      throw Error("`{}` is out of date: {}", each.lock_file(), reason)
          .hint("run `{}`", each.command("lock"));
    console.note(fmt::format("{} is up to date", each.lock_file().filename()));
  }
  return kDone;
}

int lock_project(const Arguments& arguments, Console& console) {
  if (arguments.has("--check")) return check_locks(arguments, console);
  return describe_and_sync({.lock_only = true, .alone = arguments.has("--env")}, arguments,
                           console);
}

}  // namespace

CommandSpec lock_command() {
  const std::vector<Option> own{
      {"--env", "NAME", "The environment that the options describe; with none, lock only this one"},
      {"--offline", "", "Use only the store and a mirror that is a directory"},
      {"--check", "", "Change nothing, and fail if a lock is out of date"},
      {"--dry-run", "", "Solve and report, but change nothing"},
      json_option()};
  return {
      .name = "lock",
      .summary = "Write the lock of every environment of the project, and install nothing",
      .operands = {"SPEC", "Packages to add, written as for pip", 0, Operands::kAny},
      .options = description_options() + own,
      .examples = {"envctl lock", "envctl lock --env cluster --profile cuda --target cluster.toml"},
      .action = lock_project};
}

}  // namespace envctl::cli
