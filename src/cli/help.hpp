// Help and shell completion, from the commands' descriptions. CLI11's own help differs between its
// releases, and docs/commands.md quotes this text.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace envctl::cli {

/// "--requirements" for "-r,--requirements".
std::string long_name(const Option& option);

/// `path` is what was typed to get there, such as "envctl manifest".
std::string overview(const std::vector<CommandSpec>& commands, const std::string& path);
std::string help_for(const CommandSpec& command, const std::string& path);

}  // namespace envctl::cli
