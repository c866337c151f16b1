#pragma once

#include <optional>

#include "solve/solve.hpp"

namespace envctl::solve {

/// Solves the request as it stands, with no regard to its profile's wishes; nothing if it cannot
/// be.
std::optional<Solution> attempt(const Manifest& manifest, const Request& request);

}  // namespace envctl::solve
