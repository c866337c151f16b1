#pragma once

#include "model/lock.hpp"
#include "model/manifest.hpp"
#include "model/project.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

/// Throws if the project newly asks for an extra that the chosen release does not have. A recipe
/// lists no extras, so there it warns.
void require_known_extras(const Workspace& workspace, const Project& project,
                          const Manifest& manifest, const Lock& lock,
                          const std::optional<Lock>& old);

}  // namespace envctl::ops
