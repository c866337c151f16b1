#pragma once

#include "cluster/reader.hpp"

namespace envctl::cluster {

/// Throws unless the pack holds an environment that this node can run. A node with no driver is
/// accepted.
void require_runnable(const Index& index);
/// Throws unless the file system of `folder` has room for the pack's files and `extra` bytes more.
void require_room(const Index& index, const Path& folder, uint64_t extra = 0);

/// Restores the prefix as `folder`, which must be new or empty. A refusal leaves nothing behind.
void unpack(const Pack& pack, const Path& folder, Reporter& reporter);

}  // namespace envctl::cluster
