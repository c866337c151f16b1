#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

int remove_packages(const Arguments& arguments, Console& console) {
  const sync::Workspace workspace = project_workspace(arguments, console);
  sync::Job job;
  for (const std::string& typed : arguments.operands)
    job.settings.removed.insert(Requirement::parse(typed).name);
  return sync_and_report(workspace, job, arguments, console);
}

}  // namespace

CommandSpec remove_command() {
  return {.name = "remove",
          .summary = "Remove packages, and whatever only they needed",
          .operands = {"NAME", "Packages that envctl.toml names", 1, Operands::kAny},
          .options = sync_options(),
          .examples = {"envctl remove wandb"},
          .action = remove_packages};
}

}  // namespace envctl::cli
