// A change to one environment of a project also locks the others, so that they share versions and
// can be made later with no change to a tracked file.
#pragma once

#include <list>
#include <vector>

#include "ops/transaction.hpp"
#include "resolve/sharing.hpp"

namespace envctl::ops {

class OtherEnvironments {
 public:
  struct Options {
    resolve::Refresh refresh;
    /// A lock that still serves may change, to share a version.
    bool may_move = false;
    /// Each is checked as closely as if it were the chosen one, and a failure is an error.
    bool is_strict = false;
  };

  /// None of them.
  explicit OtherEnvironments(const Workspace& chosen) : chosen_(chosen) {}

  /// Takes in all but the chosen one from the project file's text.
  void read(const std::string& project_text, const Options& options);
  /// The same for those that have a lock, which only lend their versions and never change.
  void read_as_fixed(const std::string& project_text);
  /// Solves them together with the chosen one, which is returned. Throws if that has no solution.
  Lock solve_with(resolve::Member chosen);
  /// Gives those that have a new lock the repairs that the chosen one's trial has found since.
  void take_repairs(const Repairs& before, const Lock& after);
  void write_locks(const Transaction& transaction);

 private:
  struct Other {
    Workspace workspace;
    Project project;
    resolve::Member member;

    bool is_changed() const;
  };

  void note_what_is_apart(const Lock& chosen) const;

  const Workspace& chosen_;
  Options options_;
  /// They are solved several times, and each time would say the same.
  Reporter quiet_;
  std::list<Other> others_;
};

/// Tells the live generation of each other environment that a new text of the project file asks
/// the same of it, so that `run` need not work that out each time.
void update_project_copies(const Workspace& chosen, const std::string& project_text);

/// The name of a file of the project that asks for something that the generation lacks; else empty.
std::string unapplied_file(const Workspace& workspace, const env::Generation& generation);

}  // namespace envctl::ops
