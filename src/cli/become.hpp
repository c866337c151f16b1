#pragma once

#include "base/path.hpp"
#include "cli/command.hpp"

namespace envctl::cli {

/// Makes `--env` hold for the envctl commands that a child runs.
void pass_on_environment(const Arguments& arguments);

/// Replaces this process with `command`, started by the generation's own launcher.
[[noreturn]] void become(const Path& generation, const Strings& command);

}  // namespace envctl::cli
