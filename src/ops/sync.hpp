// The one workflow behind `create`, `lock`, `add`, `remove` and `update`: edit the project file,
// bring the lock into line with it, and bring the environment into line with the lock.
#pragma once

#include <functional>
#include <optional>

#include "model/toml_edit.hpp"
#include "ops/locking.hpp"

namespace envctl::ops {

struct SyncRequest {
  /// Changes the project file, which is a new one if there was none. It may be called twice.
  std::function<void(TomlEditor&)> edit;
  /// May refuse the lock by throwing, before anything is installed.
  std::function<void(const Lock&)> approve;
  resolve::Refresh refresh;
  /// Versions to take where they fit, before those of the lock.
  Preferences preferred;
  /// Write the project file and the locks, and install nothing.
  bool lock_only = false;
  /// Unless the project file is edited, leave the other environments' locks as they are.
  bool alone = false;
  /// Fail rather than change the lock.
  bool locked = false;
  /// Solve, and change nothing.
  bool dry_run = false;
};

struct SyncResult {
  Project project;
  Lock lock;
  /// What the project had locked before.
  std::optional<Lock> previous;
  /// The generation that was made; empty if the environment was left as it was.
  std::string generation;
  /// It was installed although something in it does not work.
  bool is_broken = false;
};

SyncResult sync(const Workspace& workspace, const SyncRequest& request);

}  // namespace envctl::ops
