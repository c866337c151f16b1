#pragma once

#include <string>
#include <vector>

#include "solve/problem.hpp"

namespace envctl::solve {

/// A demand of a package that is part of a conflict.
struct Cause {
  /// The manifest's, or the goal's.
  const Record* record;
  Dependency dependency;
  /// False for a range that holds only if something else brings the package in.
  bool is_need;
};

/// Why a problem has no solution.
struct Explanation {
  /// Who needs what and why, starting from the request. None can be left out.
  Strings lines;
  /// The user's own requirements among them.
  std::vector<Requirement> requested;
  /// Every name that they speak of, such as `driver`.
  std::set<std::string, std::less<>> names;
  /// Those of the names for which no candidate at all would do.
  std::set<std::string, std::less<>> unavailable;
  std::vector<Cause> causes;
};

Explanation explain(const Problem& problem);

}  // namespace envctl::solve
