#pragma once

// A lock is a text file that git merges line by line, and that people edit. Two sound locks can
// merge, with no conflict, into one that lacks a dependency.

#include <functional>

#include "project/lock.hpp"
#include "project/project.hpp"

namespace envctl::solve {

/// How a lock fails the project's request or its own records, as in "zeta 1.0 needs `dep`, which it
/// lacks"; empty if it does not. `profile_provides` is asked about names that no package has.
std::string inconsistency(const Lock& lock, const Project& project,
                          const std::function<bool(const std::string&)>& profile_provides);

}  // namespace envctl::solve
