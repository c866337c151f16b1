#pragma once

// A build starts compilers in process groups of their own, so no signal to envctl, or to its group,
// reaches them all. A supervisor stands between envctl and the build: it adopts every orphan, and
// kills what is left when the build ends, when it gets SIGTERM, or when envctl dies in any way.

#include <sys/types.h>

#include <functional>

namespace envctl {

/// Starts a supervisor, which calls `exec` in a child and exits with that child's status. `exec`
/// must not return. Gives -1, with errno set, if the node refuses a process.
pid_t start_supervised(const std::function<void()>& exec);

}  // namespace envctl
