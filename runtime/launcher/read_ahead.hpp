#pragma once

#include "process.hpp"

namespace envctl::runtime {

/// The name under which Python starts the launcher, with a generation and one of its hints.
inline constexpr std::string_view kReadAheadName = "envctl-read-ahead";

/// Leaves processes behind that warm the kernel's caches by the hint's plan, if the generation is
/// on a network file system and no others on this node are at it.
[[noreturn]] void read_ahead(const std::string& root, const std::string& hint,
                             const Environment& variables);

}  // namespace envctl::runtime
