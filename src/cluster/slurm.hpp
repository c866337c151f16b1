// Staging on every node of a Slurm job. The nodes need `sh` and `tar`, and neither envctl nor the
// file system that the pack is on:
//
//   srun     makes a private folder on each node
//   sbcast   sends a kit: this program, its libraries and the pack's index
//   srun     has each node say whether it has the pack, or why it cannot take it
//   sbcast   sends the pack, unless all have it
//   srun     unpacks it
//   sbcast   sends the JIT caches, if asked, and srun loads them
//   srun     removes the folder, whatever came before
#pragma once

#include "cluster/reader.hpp"
#include "env/prefix.hpp"

namespace envctl::cluster {

/// Returns the prefix, which is the same on all nodes. `jit_cache` is a file to load, or empty.
Path stage_on_all_nodes(const Pack& pack, const Path& parent, const Path& jit_cache,
                        Reporter& reporter);

/// `load_jit_cache` on each node, which must have the generation at the same path.
void load_jit_cache_on_all_nodes(const env::Generation& generation, const Path& file,
                                 Reporter& reporter);

/// If this program came in a kit, and was started to check its node: does so, and returns the
/// answer to print. `file` is then the index.
std::optional<std::string> answer_survey(const Path& file, const Path& parent);

}  // namespace envctl::cluster
