// Python, torch and CUDA are what everything else is built against. The solver merely prefers the
// old choices; here they move only when the user asks.
#pragma once

#include <optional>

#include "ops/resolve.hpp"

namespace envctl::ops {

const Strings& anchor_names();

/// Like `resolve`, but throws rather than move an anchor that was not asked to. One is asked to by
/// a new requirement that gives it a version, by `refresh.names`, and by a new profile, target or
/// base. CUDA also follows torch.
Lock resolve_anchored(const Workspace& workspace, const Project& project,
                      const std::optional<Lock>& old, const Refresh& refresh);

}  // namespace envctl::ops
