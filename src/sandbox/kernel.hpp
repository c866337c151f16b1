// The kernel's means of confinement. Each binds the calling thread and all that it starts, for
// good.
#pragma once

#include <vector>

#include "base/path.hpp"
#include "sandbox/mounts.hpp"

namespace envctl::sandbox {

struct Grant {
  enum class Access {
    read,     ///< And execute.
    write,    ///< And make, remove and rename.
    device,   ///< Read and write what exists.
    service,  ///< Read, and connect to the sockets there.
  };

  Path path;
  Access access;
};

bool has_landlock();
/// Before Linux 5.19, Landlock lets nothing be renamed or linked into another directory.
bool landlock_allows_moves();

/// Before Linux 6.2, Landlock lets a program cut short any file that its user may write.
bool landlock_guards_truncation();
/// Allows only what is granted. Newer kernels also bar signals and sockets that lead outside.
void restrict_files(const std::vector<Grant>& grants);

/// Bars typing into the terminal and, unless `internet`, sockets that could leave the node.
/// False if the kernel has no seccomp filters.
bool filter_system_calls(bool internet);

/// Moves this process, which must have one thread, into a user namespace that has these `mounts`,
/// with a network of its own unless `keep_network`. False, with nothing changed, if the node does
/// not allow that.
bool enter_namespaces(const std::vector<Mount>& mounts, bool keep_network);

}  // namespace envctl::sandbox
