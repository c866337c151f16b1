// From what a user's program failed to find, to faults that the repair can aim at.
#pragma once

#include "resolve/repair.hpp"
#include "trial/trial.hpp"

namespace envctl::sync {

/// Each cause is one fault, however often it is met. The forgotten packages are one together, and
/// come first.
std::vector<resolve::Fault> program_faults(const std::vector<trial::Failure>& failures,
                                           const Lock& lock, const Manifest& manifest,
                                           const Path& project);

/// Warnings of the programs that these packages start, where neither the lock nor this node has
/// them.
Strings absent_programs(const Strings& packages, const Lock& lock);

}  // namespace envctl::sync
