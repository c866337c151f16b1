#pragma once

#include <csignal>
#include <functional>

namespace envctl {

/// Lets a command go on in a child, for a process that has to stay. It blocks signals at once, so
/// threads that start after it get none.
class Relay {
 public:
  Relay();

  /// Returns in the child alone. This process passes signals on to it, calls `after` when it has
  /// ended, and exits with its status.
  void continue_in_child(const std::function<void()>& after = {}) const;

 private:
  sigset_t all_{}, usual_{};
};

}  // namespace envctl
