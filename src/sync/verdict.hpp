// Whether a new generation works: `check` reads its binaries, and the trial imports what was asked
// for. Where the two differ, the trial is right.
#pragma once

#include <vector>

#include "check/finding.hpp"
#include "resolve/repair.hpp"
#include "sync/workspace.hpp"
#include "trial/trial.hpp"

namespace envctl::sync {

struct Verdict {
  std::vector<resolve::Fault> faults;
  /// Worded as warnings.
  Strings warnings;
  /// The packages that could not be tried on this node.
  Strings untried;

  /// What else keeps it from being ready, as in "no GPU code in basicsr".
  Strings doubts;
  /// Why there is no generation at all. A failed build is among the faults too.
  std::optional<Error> failure;
  /// The files that were missing, if other releases may do.
  resolve::Shortage shortage;

  auto count_serious() const {
    return std::ranges::count(faults, false, &resolve::Fault::is_minor);
  }
  /// The end of the last line, as in "; not tried: flash-attn". Empty if it is ready.
  std::string reservations() const;
  bool is_broken() const { return failure || count_serious() > 0; }
};

/// Leaves a note in a generation that is not ready. `contents` tells apart generations that have
/// one lock but other files. `faults` are those of its making.
Verdict judge(const Workspace& workspace, const Lock& lock, const Path& generation,
              const std::string& contents, const Strings& faults);

/// Whether a generation has that note. It is then judged again by each `create`, since this node
/// may be able to try more.
bool is_unsettled(const Path& generation);
Verdict judge_again(const Workspace& workspace, const Lock& lock, const Path& generation);

/// `check --import`: adds what the trial sees to a report on a Python. `packages` is unset for all
/// that the user seems to have installed.
void add_trial(check::Report& report, const Path& python, std::optional<trial::Subjects> packages);

/// The packages that the user or the profile asked for, by their Python names.
trial::Subjects asked_packages(const Workspace& workspace, const Lock& lock);

}  // namespace envctl::sync
