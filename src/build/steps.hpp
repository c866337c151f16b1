// Carries out a recipe's patches and steps.
#pragma once

#include <vector>

#include "build/build_environment.hpp"
#include "spec/wheel.hpp"

namespace envctl::build {

/// Edits the environment's copy of the source. Throws for a patch that does not apply.
void apply_patches(const Recipe& recipe, const BuildEnvironment& environment);

/// Returns the folders of the wheels that the steps made, unpacked.
std::vector<Path> run_steps(const Record& record, const BuildEnvironment& environment);

/// Asks the source's build backend for its name, version and dependencies.
WheelMetadata ask_backend_for_metadata(const Record& record, const BuildEnvironment& environment);

/// Asks it what it needs beside the declared build requirements (PEP 517).
Strings ask_backend_for_needs(const Record& record, const BuildEnvironment& environment);

/// The name of the `.dist-info` in an unpacked wheel.
std::string dist_info_in(const Path& wheel);

}  // namespace envctl::build
