// Packages outside the manifest are resolved by pip, against what the solver chose.
#pragma once

#include <vector>

#include "ops/workspace.hpp"
#include "solve/solve.hpp"

namespace envctl::ops {

/// Solves the request whole. What the manifest lacks is taken from `settled`, the outside records
/// of the old lock, if they suffice; otherwise pip is asked, and keeps to their versions if it can.
/// `base` is the lock's, and `editable` the project's.
solve::Solution solve_with_pip(const Workspace& workspace, const Manifest& manifest,
                               solve::Request request, const Path& base, const Strings& editable,
                               const std::vector<Record>& settled);

}  // namespace envctl::ops
