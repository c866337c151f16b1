// Landlock's first version (Linux 5.13 to 5.18) refuses every rename and hard link into another
// directory, which setuptools, rustc and many others need. There, seccomp hands those calls to a
// thread outside the sandbox, which makes them if both directories are writable. Any other call
// goes on to the kernel, and so to Landlock.
#pragma once

#include <thread>

#include "base/fd.hpp"
#include "sandbox/mounts.hpp"

namespace envctl::sandbox {

/// Makes the calling thread, and all that it starts, wait at each rename and link. Returns where
/// those calls arrive; nothing if the kernel cannot do that.
Fd intercept_moves();

/// Answers the calls until it is told to stop, or no caller is left.
void serve_moves(const Fd& calls, const Paths& writable, const std::stop_token& stop);

}  // namespace envctl::sandbox
