#pragma once

#include "base/process.hpp"

namespace envctl::build {

/// Like `run`, but the command and its children cannot open an Internet socket, so that a build
/// which would download something fails here as it would on a compute node. It needs no privilege;
/// where the kernel has no seccomp filters, the command just runs.
Outcome run_offline(const Command& command);

}  // namespace envctl::build
