// The one loop that tries a job again. It catches nothing, so an outage ends it.
#pragma once

#include "sync/attempt.hpp"

namespace envctl::sync {

struct Rules {
  /// There is one attempt, whatever comes of it.
  bool locked = false;
  bool allow_broken = false;
  bool loosen = false;
  /// Of installs for repairs. One that cannot be solved does not count.
  int budget = 12;
};

History drive(Attempt first, Installer& installer, const Rules& rules);

/// The last round that is no repair.
size_t unrepaired_round(const History& history);

/// That one, or the last repair since then that has made a package work.
size_t best_round(const History& history);

/// Whether a repair's fault is gone, though the same import may now fail further on.
bool has_mended(const History& history, const Round& round);

/// A later range for a package takes the place of an earlier one, unless that holds it further
/// back.
Repairs joined(Repairs repairs, const Repairs& further);
bool lacks_repairs(const Lock& lock, const Repairs& repairs);

}  // namespace envctl::sync
