#pragma once

// Chooses, for a new lock, the makers' wheels that take the place of builds.

#include "project/lock.hpp"
#include "sync/locking.hpp"

namespace envctl::sync {

/// Takes over the old lock's wheel where the recipe still names it, for the same target.
void keep_prebuilt_wheels(Lock& lock, const Lock& old, const resolve::Refresh& refresh);

/// Gives each remaining recipe the first of its wheels that can be had, has its modules, and links
/// with the lock's packages. A recipe that the old lock built in the same way is not looked up
/// again.
void find_prebuilt_wheels(const Workspace& workspace, Lock& lock, const std::optional<Lock>& old,
                          const resolve::Refresh& refresh);

}  // namespace envctl::sync
