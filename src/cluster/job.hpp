// The Slurm job that this process is in.
#pragma once

#include <vector>

#include "base/process.hpp"

namespace envctl::cluster {

/// A heterogeneous job has several; any other job is one.
struct JobComponent {
  uint64_t nodes = 1;
  /// What `srun` and `sbcast` need in order to address it; empty for a plain job.
  Strings srun_options;
  Strings sbcast_options;
};

std::vector<JobComponent> job_components();

/// Whether this process must see to other nodes: it is in a job, and not one of the ranks of a
/// step that has a rank on every node.
bool leads_a_job();

/// The variables for a step of our own. srun would take the shape of the user's from some.
Variables job_variables();

/// `srun` with the options that give one task all of each node; append the command.
Command srun_on_each_node(const JobComponent& component, const std::string& name,
                          bool stop_at_failure);

}  // namespace envctl::cluster
