#pragma once

// Builds on a compute node. The login node fetches, `srun` starts `envctl build` with no network,
// and the results come back through the store, which both nodes must share.

#include "project/lock.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Returns when the job has ended. Its messages go to the user as they come.
void build_through_srun(const Workspace& workspace, const Lock& lock, const Strings& names);

}  // namespace envctl::sync
