// The fence around libsolv: its ids and types stay in sat.cpp.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solve/problem.hpp"

namespace envctl::solve {

/// Which nodes to choose so that the root is chosen and these edges hold, or nothing if there is
/// no way. The request's and the profile's needs get their preferred candidates in order.
std::optional<std::vector<bool>> satisfy(const Problem& problem,
                                         std::span<const Edge* const> edges);

/// The nodes that the root leads to along these edges, keeping to those that are `allowed`.
std::vector<bool> reachable(const Problem& problem, std::span<const Edge* const> edges,
                            const std::vector<bool>& allowed);

/// The same among the `allowed` nodes.
std::optional<std::vector<bool>> satisfy(const Problem& problem, std::span<const Edge* const> edges,
                                         const std::vector<bool>& allowed);

}  // namespace envctl::solve
