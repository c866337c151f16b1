// From solved to ready: install a lock in a draft, and while that does not work, change what the
// user did not pin and try again.
#pragma once

#include <functional>

#include "ops/install.hpp"

namespace envctl::ops {

struct RepairJob {
  const Project& project;
  /// What the project had locked before the command, or null.
  const Lock* previous;
  /// The project file's text.
  std::string project_text;
  /// Makes a lock with these repairs. Unset if the lock must stay as it is.
  std::function<Lock(const Project&, const Repairs&)> lock_with;
};

struct Installed {
  Lock lock;
  Draft draft;
};

/// Reports the repairs and the warnings. Throws if nothing works, unless the workspace allows that
/// or the lock must stay.
Installed install_and_repair(const Workspace& workspace, const RepairJob& job, const Lock& lock,
                             const std::string& lock_text);

/// The lock of the last command in this project that ended in an environment that did not work.
std::optional<Lock> last_failed_lock(const Workspace& workspace);

}  // namespace envctl::ops
