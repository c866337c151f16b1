// Staging on every node of a Slurm job. The nodes need `sh` and `tar`, and neither envctl nor the
// file system that the pack is on:
//
//   srun     makes a private folder on each node
//   sbcast   sends a kit: this program, its libraries and the pack's index
//   srun     has each node say whether it has the pack, or why it cannot take it
//   sbcast   sends the pack, unless all have it
//   srun     unpacks it
//   srun     removes the folder, whatever came before
#pragma once

#include "base/process.hpp"
#include "cluster/reader.hpp"

namespace envctl::cluster {

/// Whether this process must see to other nodes: it is in a job, and not one of the ranks of a
/// step that has a rank on every node.
bool leads_a_job();

/// `srun` with the options that give one task all of each node of the job; append the command.
Command srun_on_each_node(const std::string& name, bool stop_at_failure);

/// Returns the prefix, which is the same on all nodes.
Path stage_on_all_nodes(const Pack& pack, const Path& parent, Reporter& reporter);

/// If this program came in a kit, and was started to check its node: does so, and returns the
/// answer to print. `file` is then the index.
std::optional<std::string> answer_survey(const Path& file, const Path& parent);

}  // namespace envctl::cluster
