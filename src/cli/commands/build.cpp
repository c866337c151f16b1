#include "build/builder.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "ops/why.hpp"
#include "sync/assemble.hpp"

namespace envctl::cli {
namespace {

int build_packages(const Arguments& arguments, Console& console) {
  const auto named = arguments.value("--lock");
  const sync::Workspace workspace = named ? workspace_at(fs::current_path(), arguments, console)
                                          : project_workspace(arguments, console);
  const Lock lock = read_lock(named ? absolute_path(*named) : workspace.lock_file());
  Strings names;
  for (const std::string& typed : arguments.operands) {
    names.push_back(ops::locked_package(lock, typed).name);
  }
  for (const Record& record : lock.packages) {
    if (arguments.operands.empty() && record.recipe) names.push_back(record.name);
  }
  const Strings keys =
      build::fetch_and_build_named(lock, names, sync::build_context(workspace.for_lock(lock)));
  workspace.store().remember(workspace.lock_file(), keys);
  console.note(names.empty() ? "The lock has nothing to build"
                             : fmt::format("The store has {}", fmt::join(names, ", ")));
  return kDone;
}

}  // namespace

CommandSpec build_command() {
  return {.name = "build",
          .group = Group::cluster,
          .summary = "Compile a lock's packages into the store, and change no environment",
          .operands = {"NAME", "Packages to build (default: all that have a recipe)", 0,
                       Operands::kAny},
          .options = {{"--lock", path_value("FILE"),
                       "This lock, whose paths start at the current directory"},
                      {"--offline", "", "Use only the store and a mirror that is a directory"},
                      env_option(),
                      srun_option()},
          .examples = {"sbatch -c 32 --mem 200G --wrap 'envctl build'",
                       "envctl build --srun '-p cpu -c 32 --mem 200G' flash-attn"},
          .action = build_packages};
}

}  // namespace envctl::cli
