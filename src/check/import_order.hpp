// Two modules that each bring a copy of one soname work alone, but a process loads only the first
// copy, so one order of import may fail.
#pragma once

#include "check/simulation.hpp"

namespace envctl::check {

/// The failures of one import after another in `process`, where each works alone.
std::vector<Failure> find_order_failures(Loader& loader, const Process& process,
                                         const std::vector<ImportSteps>& imports);

}  // namespace envctl::check
