// The patches that a project names, and the edits that are to become some.
#pragma once

#include "env/prefix.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// By package, the text of the patch of each one that is in the lock.
StringMap patches_for(const Workspace& workspace, const Project& project, const Lock& lock);

/// Throws if an open package has edits, unless it is among those that are `closed` on purpose.
void require_edits_saved(const Workspace& workspace, const env::Generation& live,
                         const Strings& closed);

}  // namespace envctl::sync
