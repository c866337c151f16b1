// Gathers what a build made into one tree that has the shape of an unpacked wheel.
#pragma once

#include <vector>

#include "build/build_environment.hpp"
#include "build/file_tree.hpp"

namespace envctl::build {

/// The modules and libraries that the recipe requires and an unpacked wheel lacks, as in "the
/// module `amp_C`".
Strings missing_outputs(const Recipe& recipe, const FileTree& wheel);

/// The dates of the extensions in an editable package's folder.
using ExtensionDates = std::map<Path, std::time_t>;

/// Makes them older than anything that a build will write. setuptools leaves an extension in place
/// that is not older than its new one, by whole seconds.
ExtensionDates backdate_extensions(const Path& folder);

/// Merges the `wheels` and the recipe's installs into `folder`, without the build's paths. Throws
/// if a module or a library that the recipe requires is not among them.
void gather_result(const Record& record, const BuildEnvironment& environment,
                   std::vector<Path> wheels, const ExtensionDates& before, const Path& folder);

}  // namespace envctl::build
