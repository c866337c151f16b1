#pragma once

#include "env/prefix.hpp"
#include "sandbox/sandbox.hpp"

namespace envctl::ops {

/// What `run --sandbox` allows unasked: reading the environment and all that it stands on, and
/// writing `project`, the temporary folders and the JIT caches. None of these is granted if it
/// holds the user's home, or is a link into it. The stores and their environments are sealed.
sandbox::Sandbox default_sandbox(const env::Generation& generation, const Path& project,
                                 Reporter& reporter);

/// Sets the variables of programs that would fail on their directory in the home.
void move_closed_home_folders(const sandbox::Sandbox& sandbox);

}  // namespace envctl::ops
