#pragma once

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::cli {

/// Replaces this process with `command`, started by the generation's own launcher.
[[noreturn]] void become(const Path& generation, const Strings& command);

}  // namespace envctl::cli
