// pip's dry run, in a generation that has only Python. The rest of the lock appears to it as
// installed metadata, so a misspelt name fails before gigabytes are fetched.
#pragma once

#include <vector>

#include "ops/workspace.hpp"
#include "solve/solve.hpp"

namespace envctl::ops {

/// What pip would install for the solution's unresolved requirements, as records with no address.
std::vector<Record> ask_pip(const Workspace& workspace, const Manifest& manifest,
                            const solve::Solution& partial, const std::vector<Record>& settled);

}  // namespace envctl::ops
