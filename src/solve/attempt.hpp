#pragma once

#include <optional>

#include "solve/solve.hpp"

namespace envctl::solve {

/// Solves the request as it stands; nothing if it cannot be.
std::optional<Solution> attempt(const Manifest& manifest, const Goal& goal);

/// The `identity_of` each provider of `name` with which the goal can be met.
std::set<std::string> viable_providers(const Manifest& manifest, Goal goal,
                                       const std::string& name);

}  // namespace envctl::solve
