// Whether a new generation works: `check` reads its binaries, and the trial imports what was asked
// for. Where the two differ, the trial is right.
#pragma once

#include <vector>

#include "check/finding.hpp"
#include "ops/workspace.hpp"
#include "resolve/repair.hpp"
#include "trial/trial.hpp"

namespace envctl::ops {

struct Verdict {
  std::vector<resolve::Fault> faults;
  /// Worded as warnings.
  Strings warnings;

  bool is_broken() const { return contains(faults, false, &resolve::Fault::is_minor); }
};

/// `contents` tells apart generations that have one lock but other files.
Verdict judge(const Workspace& workspace, const Lock& lock, const Path& generation,
              const std::string& contents);

/// `check --import`: adds what the trial sees to a report on a Python. `packages` is unset for all
/// that the user seems to have installed.
void add_trial(check::Report& report, const Path& python, std::optional<trial::Subjects> packages);

/// The packages that the user or the profile asked for, by their Python names.
trial::Subjects asked_packages(const Workspace& workspace, const Lock& lock);

}  // namespace envctl::ops
