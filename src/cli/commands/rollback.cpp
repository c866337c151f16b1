#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/sync_report.hpp"
#include "cli/syncing.hpp"
#include "sync/generations.hpp"

namespace envctl::cli {
namespace {

int roll_back(const Arguments& arguments, Console& console) {
  const Path prefix = locate_prefix(arguments);
  std::optional<std::string> name;
  if (!arguments.operands.empty()) name = arguments.operands[0];
  const sync::Workspace workspace = any_workspace(arguments, console);
  const auto [from, to] = sync::roll_back(workspace, name);
  if (from.name == to.name) {
    console.note(fmt::format("{} is live in {}", to.name, prefix));
    return kDone;
  }
  if (is_file(from.lock_file())) {
    for (const std::string& line :
         differences(read_lock(from.lock_file()), read_lock(to.lock_file()))) {
      console.note(line);
    }
  }
  console.note(fmt::format("{} is live in {}; `{} {}` undoes this", to.name, prefix,
                           workspace.command("rollback"), from.name));
  return kDone;
}

}  // namespace

CommandSpec rollback_command() {
  return {.name = "rollback",
          .summary = "Go back to an earlier environment, project file and lock",
          .operands = {"GENERATION", "The one to make live (default: the one before)", 0, 1},
          .options = {env_option(), prefix_option()},
          .examples = {"envctl rollback", "envctl rollback g3"},
          .action = roll_back};
}

}  // namespace envctl::cli
