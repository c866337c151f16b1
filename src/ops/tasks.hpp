// The `[tasks]` of a project file.
#pragma once

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::ops {

/// The command line that runs a task's text in the project's directory. `call` is the task's name
/// and then its further arguments, which no shell reads.
Strings task_command(const std::string& text, const Strings& call, const Path& project);

}  // namespace envctl::ops
