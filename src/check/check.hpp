// Proves that an installation links, or names the culprit, without importing it.
//
//   inventory  lists what is installed          simulation  plays the process through `loader`
//   loader     models glibc's dynamic loader    diagnose/   turns what happened into findings
#pragma once

#include "base/path.hpp"
#include "base/variables.hpp"
#include "check/finding.hpp"
#include "spec/target.hpp"

namespace envctl::check {

// What `target` leaves unset is not judged, except that a generation falls back on its lock's
// target and then on this node's glibc.

/// This node's, unless the program is an ELF file for the other.
Arch arch_of_python(const Path& interpreter);

/// Any Python, as it would run under `variables`.
Report check_python(const Path& interpreter, const Target& target, const Variables& variables);

/// A generation, as its launcher would start it under `variables`.
Report check_installed(const Path& generation, const Target& target, const Variables& variables);

/// A generation that has just been made, whatever the caller's shell has set. A verdict with no
/// error is kept in `cache`, and serves again while the lock, the target, envctl and every file
/// that was used from outside the generation are the same. `contents` must tell apart generations
/// that have one lock but other files, as after a new build from a local folder.
Report check_generation(const Path& generation, const Target& target, const Path& cache,
                        std::string_view contents = "");

}  // namespace envctl::check
