// Gathers what a build made into one tree that has the shape of an unpacked wheel.
#pragma once

#include <vector>

#include "build/workshop.hpp"

namespace envctl::build {

/// Merges the `wheels` and the recipe's installs into `folder`, without the build's paths. Throws
/// if a module or a library that the recipe requires is not among them.
void gather_result(const Record& record, const Workshop& workshop, std::vector<Path> wheels,
                   const Path& folder);

}  // namespace envctl::build
