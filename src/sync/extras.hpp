#pragma once

#include "manifest/manifest.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"
#include "sync/assemble.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Throws if the project newly asks for an extra that the chosen release does not have. A recipe
/// lists no extras, so there it warns; it also warns if an update has lost an extra.
void require_known_extras(const Workspace& workspace, const Project& project,
                          const Manifest& manifest, const Lock& lock,
                          const std::optional<Lock>& old);

/// Throws if the lock lacks what an extra of a wheel from an index brings. A lock does not say
/// which of a package's dependencies came with an extra, so only the wheel can tell.
void require_extras_locked(const Workspace& workspace, const Lock& lock,
                           const PackageEntries& entries);

}  // namespace envctl::sync
