#pragma once

#include "cluster/reader.hpp"

namespace envctl::cluster {

/// Throws if this node's driver is too old for the pack. A node with no driver is accepted.
void require_driver(const Index& index);
/// Throws unless the file system of `folder` has room for the pack's files and `extra` bytes more.
void require_room(const Index& index, const Path& folder, uint64_t extra = 0);

/// Restores the prefix as `folder`, which must be new or empty. A refusal leaves nothing behind.
void unpack(const Pack& pack, const Path& folder, Reporter& reporter);

}  // namespace envctl::cluster
