#include <set>

#include "cli/syncing.hpp"
#include "ops/add_request.hpp"

namespace envctl::cli {
namespace {

int remove_packages(const Arguments& arguments, Console& console) {
  const ops::Workspace workspace = project_workspace(arguments, console);
  std::set<std::string> names;
  for (const std::string& typed : arguments.operands) names.insert(Requirement::parse(typed).name);
  const auto edit = [&](TomlEditor& editor) {
    for (const std::string& name : names) ops::withdraw(workspace, editor, name);
  };
  const auto tell_what_stays = [&](const Lock& lock) {
    for (const std::string& name : names) {
      if (lock.provider_of(name) == nullptr) continue;
      console.note(fmt::format("{0} stays, since it is still needed; see `envctl why {0}`", name));
    }
  };
  return sync_and_report(workspace, {.edit = edit, .approve = tell_what_stays}, arguments, console);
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
