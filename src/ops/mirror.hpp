#pragma once

#include "sync/workspace.hpp"

namespace envctl::ops {

/// Adds to `folder` every file of the project's lock, what its builds need, and their results.
/// Several projects may share a mirror.
void save_mirror(const sync::Workspace& place, const Path& folder);

}  // namespace envctl::ops
