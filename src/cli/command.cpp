#include "cli/command.hpp"

namespace envctl::cli {

#define ENVCTL_COMMAND(name) CommandSpec name##_command();
#include "command_list.inc"
#undef ENVCTL_COMMAND

std::vector<CommandSpec> all_commands() {
  std::vector<CommandSpec> commands;
#define ENVCTL_COMMAND(name) commands.push_back(name##_command());
#include "command_list.inc"
#undef ENVCTL_COMMAND
  std::ranges::stable_sort(commands, {}, &CommandSpec::group);
  return commands;
}

}  // namespace envctl::cli
