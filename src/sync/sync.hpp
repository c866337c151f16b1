// The one workflow behind `create`, `lock`, `add`, `remove` and `update`: edit the project file,
// bring the lock into line with it, and bring the environment into line with the lock.
#pragma once

#include "sync/attempt.hpp"

namespace envctl::sync {

struct Result {
  Lock lock;
  /// What the project had locked before.
  std::optional<Lock> previous;
  /// The generation that was made; empty if the environment was left as it was.
  std::string generation;
  Verdict verdict;
};

/// `history` gets the rounds, also where they end in a refusal.
Result carry_out(const Workspace& workspace, Job job, History& history);

inline Result carry_out(const Workspace& workspace, Job job) {
  History history;
  return carry_out(workspace, std::move(job), history);
}

}  // namespace envctl::sync
