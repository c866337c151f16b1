// The one rule for what a previous lock keeps. Each of its versions is preferred, unless an update
// covers it. Its records are candidates only while nothing has changed that they were cut to: a
// locked record has lost the dependencies that its Python and its extras did not need.
#pragma once

#include "resolve/resolve.hpp"

namespace envctl::resolve {

struct Kept {
  /// The `identity_of` each record to prefer.
  std::set<std::string> identities;
  /// Python distributions to prefer, whichever source they now come from.
  Preferences versions;
  /// Candidates under any Python: conda packages, and records that the manifest has dropped.
  std::vector<Record> records;
  /// Candidates only under `python`, and only until an index is asked.
  std::vector<Record> for_python;
  std::optional<Version> python;
  /// Packages whose newest release is wanted, rather than the manifest's.
  Strings stale;
};

Kept keep_from_previous(const Input& input, Providers& providers);

/// Whether an index may have something better than this lock, which was made without asking one.
bool wants_index(const Input& input, const Kept& kept, const Lock& lock);

}  // namespace envctl::resolve
