// From a project file to a lock.
#pragma once

#include <optional>

#include "model/lock.hpp"
#include "model/manifest.hpp"
#include "model/project.hpp"
#include "ops/workspace.hpp"
#include "resolve/resolve.hpp"

namespace envctl::ops {

/// The built-in manifest and the project's own.
Manifest project_manifest(const Workspace& workspace, const Project& project, Arch arch);

/// What is stated, else that of the project's lock, else this node's.
Arch present_arch(const Workspace& workspace, const Target& stated);

/// The manifest of the project that a lock was made for, as far as its folders are still there.
Manifest manifest_of(const Workspace& workspace, const Lock& lock);

/// Why a lock does not serve the project as things stand now; empty if it does.
std::string staleness(const Workspace& workspace, const Project& project, const Lock& lock);

/// Solves the project, changing as little of `old` as it can. Only packages outside the manifest
/// need the network or the store.
Lock make_lock(const Workspace& workspace, const Project& project, const std::optional<Lock>& old,
               const resolve::Refresh& refresh, const Repairs& repairs,
               const resolve::Steering& steering);

/// The same with the repairs of `old` that still stand, and those of `further` that apply.
Lock make_lock_with_standing_repairs(const Workspace& workspace, const Project& project,
                                     const std::optional<Lock>& old,
                                     const resolve::Refresh& refresh,
                                     const resolve::Steering& steering,
                                     const Repairs& further = {});

/// Adds what a new lock needs before it can be installed: commits, and makers' wheels.
void complete_lock(const Workspace& workspace, Lock& lock, const std::optional<Lock>& old,
                   const resolve::Refresh& refresh);

/// The workspace's lock and its bytes, if it has one.
std::optional<std::pair<Lock, std::string>> read_project_lock(const Workspace& workspace);

}  // namespace envctl::ops
