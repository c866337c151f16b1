#pragma once

#include "solve/solve.hpp"

namespace envctl::resolve {

/// Marks the records of a solved lock that only builds need.
void mark_build_only(Lock& lock, const solve::Goal& goal, const Manifest& manifest);

}  // namespace envctl::resolve
