#pragma once

#include "check/finding.hpp"
#include "check/shelf.hpp"
#include "check/subject.hpp"

namespace envctl::check {

/// Runs every pass. `shelf` is left with each path that was tried.
Report examine(const Subject& subject, Shelf& shelf);

/// For an interpreter that failed to run: the findings that say why, if the fault is in its
/// libraries. Otherwise the error that is being handled goes on.
Report examine_dead_interpreter(const Subject& subject);

}  // namespace envctl::check
