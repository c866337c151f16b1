// From a project file to a lock.
#pragma once

#include <optional>

#include "manifest/manifest.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"
#include "resolve/resolve.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Why a lock does not serve the project as things stand now; empty if it does.
std::string staleness(const Workspace& workspace, const Project& project, const Lock& lock);

/// Solves the project, changing as little of `old` as it can. Only packages outside the manifest
/// need the network or the store.
Answer<Lock> make_lock(const Workspace& workspace, const Project& project,
                       const std::optional<Lock>& old, const resolve::Refresh& refresh,
                       const Repairs& repairs, const resolve::Steering& steering);

/// The packages whose file has none of the hashes that the project states for it.
std::optional<Conflict> broken_hashes(const Project& project, const Lock& lock);

/// Adds what a new lock needs before it can be installed: commits, and makers' wheels.
void complete_lock(const Workspace& workspace, Lock& lock, const std::optional<Lock>& old,
                   const resolve::Refresh& refresh);

/// The workspace's lock and its bytes, if it has one.
std::optional<std::pair<Lock, std::string>> read_project_lock(const Workspace& workspace);

}  // namespace envctl::sync
