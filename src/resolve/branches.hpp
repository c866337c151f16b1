// An index's resolver knows only metadata. Where its answer breaks a rule or a fact about binaries,
// libsolv's conflict says which, and each side of the conflict gives a way to ask again.
#pragma once

#include <vector>

#include "solve/explain.hpp"

namespace envctl::resolve {

struct Branch {
  Dependency limit;
  /// The package must also be there.
  bool is_needed = false;
};

/// Best first. `chosen` is the answer that led to the conflict.
std::vector<Branch> branches_for(const solve::Explanation& conflict,
                                 const std::vector<Record>& chosen, const Manifest& manifest);

}  // namespace envctl::resolve
