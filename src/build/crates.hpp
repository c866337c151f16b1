#pragma once

// A Rust build downloads its dependencies, and a build has no network. So `cargo vendor`, which
// runs none of the source's code, fetches them first, with the user's own cargo settings.

#include "build/build_environment.hpp"

namespace envctl::build {

/// Fetches the crates of the source in the environment unless the store has them, and points the
/// build's cargo at them. It does nothing for a recipe that names no `crates`.
void vendor_crates(const Record& record, BuildEnvironment& environment, const Context& context);

}  // namespace envctl::build
