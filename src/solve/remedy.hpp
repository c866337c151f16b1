#pragma once

#include "solve/explain.hpp"

namespace envctl::solve {

/// The error for a conflict. Its hint holds changes to the request that were tried and do solve.
Error conflict_error(const Manifest& manifest, const Goal& goal, const Conflict& conflict);

/// The same for a goal that cannot be met.
Error conflict_error(const Manifest& manifest, const Goal& goal);

}  // namespace envctl::solve
