#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "project/lock.hpp"

namespace envctl::solve {

/// For asking whether a request solves on some GPU: every CUDA release in use runs on this one.
inline constexpr Gpu kCommonGpu{80};

/// Which needs are left open for a provider to meet, rather than being conflicts.
enum class Gaps {
  /// Python packages outside the stack, where no candidate will do.
  ordinary,
  /// Those, and conda packages and releases of the stack that can be found on demand.
  on_demand,
  /// Those, and every Python package but the `decided` ones. The solver then draws only the frame
  /// that an index's resolver fills in.
  outline,
};

struct Goal {
  const Profile* profile = nullptr;
  std::vector<Requirement> packages;
  /// Needs besides the user's own, each with its reason.
  std::vector<Dependency> needs;
  /// Ranges that hold for whatever is chosen, each with its reason.
  std::vector<Dependency> constraints;
  std::vector<Requirement> overrides;
  Target target;
  /// Candidates besides the manifest's: a base installation's, and those that were found on demand.
  /// One of them hides the manifest's of the same identity. A base's part of the stack is always
  /// chosen.
  std::vector<Record> extra;
  /// If set, the records of the manifest that are not on offer.
  std::function<bool(const Record&)> is_hidden;
  /// The `identity_of` records to keep where possible, so that a lock changes little.
  std::set<std::string> preferred;
  /// Passed on to the lock.
  BuildSettingsMap builds;
  bool portable = true;
  /// False when there is no way to fetch from conda-forge.
  bool use_conda = true;
  Gaps gaps = Gaps::ordinary;
  Strings decided;
  /// If set, the one release of that name that the manifest offers.
  std::optional<Capability> only_release;

  bool has_base() const { return contains(extra, Source::base, &Record::source); }
  /// Whether the profile asks for CPU builds.
  bool is_cpu_only() const;
};

struct Solution {
  /// All but its `request` and `base`.
  Lock lock;
  /// The needs that were left open. The lock is whole only if there are none.
  std::vector<Requirement> unresolved;
  /// What the user should know of the choice.
  Strings notices;
  /// Why the search had to limit packages.
  Strings reasons;
};

/// The goal for one series of Python, such as "3.12"; as it is for an empty one.
Goal for_python(Goal goal, const std::string& series);

/// Whether a record's own dependencies allow this Python.
bool fits_python(const Record& record, const Version& python);

std::string identity_of(const Record& record);

/// Chooses the newest packages that work together on the target, or throws an Error that says who
/// needs what, why, and what would work.
Solution solve(const Manifest& manifest, const Goal& goal);

/// A whole solution with no gap: under the first of these Pythons, or else under whichever of the
/// others allows the newest stack.
std::optional<Solution> solve_without_gaps(const Manifest& manifest, const Goal& goal,
                                           const Strings& pythons);

}  // namespace envctl::solve
