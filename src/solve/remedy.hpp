#pragma once

#include "solve/explain.hpp"
#include "spec/conflict.hpp"

namespace envctl::solve {

/// Its hint holds changes to the request that were tried and do solve.
Conflict conflict_of(const Manifest& manifest, const Goal& goal, const Explanation& conflict);

/// The same for a goal that cannot be met.
Conflict conflict_of(const Manifest& manifest, const Goal& goal);

}  // namespace envctl::solve
