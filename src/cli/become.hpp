#pragma once

#include "base/path.hpp"
#include "cli/command.hpp"
#include "env/prefix.hpp"

namespace envctl::cli {

Option image_option();

/// That of `--image`, for which this may go on in a child, or else `locate_runnable_generation`.
env::Generation generation_to_run(const Arguments& arguments, Console& console);

/// Makes `--env` hold for the envctl commands that a child runs.
void pass_on_environment(const Arguments& arguments);

/// Replaces this process with `command`, started by the generation's own launcher.
[[noreturn]] void become(const Path& generation, const Strings& command);

}  // namespace envctl::cli
