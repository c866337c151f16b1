// Modules that were built at run time and kept. Their cache's key names neither the environment nor
// the build of torch, so they may have been made for another.
#pragma once

#include "check/finding.hpp"
#include "check/subject.hpp"

namespace envctl::check {

/// The cached modules that this Python would use. Locks that were left are added to `findings`.
Strings scan_jit_caches(const Subject& subject, Findings& findings);

}  // namespace envctl::check
