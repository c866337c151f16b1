// What this process may use. A login node shows all its cores and memory but grants a sliver.
#pragma once

#include <cstdint>

namespace envctl {

/// The least of the CPU affinity, the cgroup's quota and a share of the process limit.
/// ENVCTL_JOBS overrides it.
unsigned usable_cpus();
/// The least of the available memory, the cgroup's limit and `ulimit -v`, in bytes.
uint64_t usable_memory();
/// How many workers to run when each needs this much memory; at least one.
unsigned usable_jobs(uint64_t bytes_each);

}  // namespace envctl
