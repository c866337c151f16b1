// The CPU of this node.
#pragma once

#include <string>

namespace envctl::launch {

/// Tells CPUs apart as far as `-march=native` does.
std::string cpu_digest();

/// The private glibc is built for x86-64-v3, or for any aarch64.
bool cpu_runs_private_glibc();

}  // namespace envctl::launch
