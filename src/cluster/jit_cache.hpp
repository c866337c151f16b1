// Triton, Inductor and the driver compile kernels as a job runs, into a directory on the node. This
// carries that directory from job to job, as a file in the format of a pack:
//
//   KIND/…        the caches of one kind of node, which is its GPUs and its CPU
//   KIND/.times   when each file was written, by which ninja judges an extension
//
// The index names the lock. A node takes only its own kind's files, and only for the same lock.
#pragma once

#include "base/reporter.hpp"
#include "env/prefix.hpp"

namespace envctl::cluster {

/// Adds this node's caches to the file. Any number of nodes and ranks may do so at once.
void save_jit_cache(const env::Generation& generation, const Path& file, Reporter& reporter);

/// Adds what the file has for this node to its caches. A file that is absent, damaged or for
/// something else is reported and passed over, since the job then only starts cold.
void load_jit_cache(const env::Generation& generation, const Path& file, Reporter& reporter);

}  // namespace envctl::cluster
