#pragma once

#include <string_view>

#include "base/error.hpp"

namespace envctl::build {

/// The error for a step that ended with `status`. It quotes the first real error of its `output`,
/// which parallel compilers and Python's tracebacks bury, and names the log.
Error step_failure(std::string_view program, int status, std::string_view output, const Path& log);

}  // namespace envctl::build
