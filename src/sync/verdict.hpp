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
  /// The programs, and the project's modules that they reach.
  Strings files_read;
  /// The PYTHONPATH without which those would not find each other; else empty.
  std::string python_path;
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

/// `contents` tells apart generations that have one lock but other files.
Verdict judge(const Workspace& workspace, const Lock& lock, const Path& generation,
              const std::string& contents);

/// Where this command's trials keep what they compile.
Path trial_bytecode(const Workspace& workspace);

/// `check --import`: adds what the trial sees to a report on a Python. `packages` is unset for all
/// that the user seems to have installed.
void add_trial(check::Report& report, const Path& python, std::optional<trial::Subjects> packages);

/// The packages that the user or the profile asked for, by their Python names.
trial::Subjects asked_packages(const Workspace& workspace, const Lock& lock);

}  // namespace envctl::sync
