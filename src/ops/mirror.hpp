#pragma once

#include "ops/workspace.hpp"

namespace envctl::ops {

/// Adds to `folder` every file of the project's lock, what its builds need, and their results.
/// Several projects may share a mirror.
void save_mirror(const Workspace& workspace, const Path& folder);

}  // namespace envctl::ops
