// Staging on one node. The user's private folder there, which also has the JIT caches, holds
//
//   envctl-UID/staged/DIGEST/   a prefix, whole from the moment that it has this name
//
// so a pack is unpacked once, however many ranks and jobs ask for it.
#pragma once

#include "cluster/reader.hpp"

namespace envctl::cluster {

/// Where a job's nodes keep things unless told otherwise: $SLURM_TMPDIR, $TMPDIR or /tmp.
Path default_stage_parent();

/// The pack's prefix under `parent`; the same on every node.
Path staged_prefix(const Index& index, const Path& parent);

/// Whether this node has the pack whole. Throws if it could not run it, or lacks both the pack and
/// the room for it and `extra` bytes more.
bool check_node(const Index& index, const Path& parent, uint64_t extra);

/// Unpacks on this node unless that is done, waiting for whoever is at it. Returns the prefix.
Path stage_here(const Pack& pack, const Path& parent, Reporter& reporter);

/// The same for whatever `PrefixWriter` can write as a new prefix.
using PrefixWriter = std::function<void(const Path&)>;
Path stage_once(const std::string& digest, const Path& parent, const PrefixWriter& unpack_into);

}  // namespace envctl::cluster
