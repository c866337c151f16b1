#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/lock.hpp"
#include "model/manifest.hpp"

namespace envctl::solve {

/// For asking whether a request solves on some GPU: every CUDA release in use runs on this one.
inline constexpr Gpu kCommonGpu{80};

struct Request {
  const Profile* profile = nullptr;
  std::vector<Requirement> packages;
  Target target;
  /// Candidates besides the manifest's: a base installation's, and those that pip found.
  /// A base's part of the stack is always chosen.
  std::vector<Record> extra;
  /// The `identity_of` records to keep where possible, so that a lock changes little.
  std::set<std::string> preferred;
  /// Passed on to the lock.
  BuildSettingsMap builds;
  bool portable = true;
  /// False when there is no way to fetch from conda-forge.
  bool use_conda = true;
};

struct Solution {
  /// All but its `request` and `base`.
  Lock lock;
  /// What the manifest cannot supply and pip may. The lock is whole only if this is empty.
  std::vector<Requirement> unresolved;
  /// What the user should know of the choice.
  Strings notices;
};

std::string identity_of(const Record& record);

/// Chooses the newest packages that work together on the target, or throws an Error that says who
/// needs what, why, and what would work.
Solution solve(const Manifest& manifest, const Request& request);

}  // namespace envctl::solve
