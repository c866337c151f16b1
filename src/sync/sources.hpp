// The sources of a lock's recipes.
#pragma once

#include <optional>
#include <string>

#include "project/project.hpp"
#include "resolve/resolve.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Gives the lock's recipes the project's local sources. Throws for one that no recipe takes.
void apply_local_sources(const Workspace& workspace, const Project& project, Lock& lock);

/// Takes out of the lock, with a warning, the `[build.NAME]` of packages that it does not build.
void drop_unused_build_settings(const Workspace& workspace, Lock& lock);

/// Takes over the commits and hashes of records that have the same repository and revision.
void keep_pins(Lock& lock, const Lock& old, const resolve::Refresh& refresh);
/// Fetches each repository that has no commit and hash yet, to learn them.
void pin_repositories(const Workspace& workspace, Lock& lock);

/// Shows the notices of records that the live generation lacks, and says which of their recipes
/// nobody has built.
void introduce_records(const Workspace& workspace, const Lock& lock);

}  // namespace envctl::sync
