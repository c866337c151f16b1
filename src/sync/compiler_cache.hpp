#pragma once

// ccache is envctl's own tool rather than a package of the project: it is no part of a lock or of a
// build's key, and a build goes on without it where it cannot be had.

#include "project/lock.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// The host's if it is recent, else the built-in manifest's; empty, after a warning, if there is
/// none.
Path find_compiler_cache(const Workspace& workspace);

}  // namespace envctl::sync
