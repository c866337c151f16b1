// What the driver tries, and what comes of it.
#pragma once

#include "sync/additions.hpp"
#include "sync/install.hpp"

namespace envctl::sync {

/// All that may differ between two tries at one job.
struct Attempt {
  /// The fault of an earlier round that a repair is for, and which of the proposals it is.
  struct Aim {
    size_t round = 0;
    resolve::Fault fault;
    size_t proposal = 0;
    /// A repair has worked already, and this one keeps a later release.
    bool is_advance = false;
  };

  Additions additions;
  Repairs repairs;
  resolve::Shortage shortage;
  std::optional<Aim> aim;
  /// What of the user's lists it gives up, worded as a warning.
  std::string concession;
  /// Pins of conda packages that were given up unasked. None may be a Python package's.
  std::vector<Requirement> presumed_programs;
};

struct Plan {
  Project project;
  Lock lock;
  ProjectFiles files;
  /// False if the lock is the project's present one.
  bool is_solved = false;
};

struct Round {
  Attempt attempt;
  Answer<Plan> plan;
  Verdict verdict;
};

using History = std::vector<Round>;

/// All that the driver asks of the world, so that tests can give it a table.
class Installer {
 public:
  virtual ~Installer() = default;

  virtual Answer<Plan> plan(const Attempt& attempt) = 0;
  /// Makes a draft and tries it. Nothing goes live.
  virtual Verdict install(const Plan& plan) = 0;
  /// Ways to repair the fault, the most likely first; at least the `wanted` number, if there are so
  /// many.
  virtual std::vector<Repairs> propose(const resolve::Fault& fault, const Plan& plan,
                                       size_t wanted) = 0;
  /// The repair with a release between the plan's and one that fails, if that is cheap to try.
  virtual std::optional<Repair> advance(const Repair& repair, const Plan& plan,
                                        const Version& fails) = 0;
};

}  // namespace envctl::sync
