#pragma once

#include <string>
#include <vector>

#include "solve/problem.hpp"

namespace envctl::solve {

/// Why a problem has no solution.
struct Conflict {
  /// Who needs what and why, starting from the request. None can be left out.
  Strings lines;
  /// The user's own requirements among them.
  std::vector<Requirement> requested;
  /// Every name that they speak of, such as `driver`.
  std::set<std::string, std::less<>> names;
  /// Those of the names for which no candidate at all would do.
  std::set<std::string, std::less<>> unavailable;
};

Conflict explain(const Problem& problem);

}  // namespace envctl::solve
