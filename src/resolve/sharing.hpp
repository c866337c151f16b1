// The environments of a project are solved one by one, since their targets differ, and are then
// brought to one version of each package wherever they can be.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "resolve/resolve.hpp"

namespace envctl::resolve {

struct Member {
  enum class Freedom {
    fixed,    ///< Its lock stays as it is.
    follows,  ///< Its lock serves, and may change to share a package that is not held.
    solved,   ///< It needs a new lock.
  };

  std::optional<Lock> previous;
  Freedom freedom = Freedom::solved;
  /// Throws if there is no solution.
  std::function<Lock(const Steering&)> solve;

  /// The result; unset after a `failure`.
  std::optional<Lock> lock;
  std::optional<Error> failure;
};

void solve_together(std::vector<Member>& members, const StackNames& names);

/// Python's and each Python package's.
Preferences versions_in(const Lock& lock);

}  // namespace envctl::resolve
