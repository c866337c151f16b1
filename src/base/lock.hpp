// Locks between processes, on one node or many.
//
// They do not use flock. Lustre often lacks it or, worse, keeps it local to a node, and NFS can
// hang in it; a lock that falls back would exclude nobody when two nodes choose differently. What
// every file system has is rename, which refuses to replace a folder that is not empty:
//
//     PATH/held/OWNER
//
// A process prepares a folder that holds its own name, and renames it to `held`. Removing a dead
// owner's name frees the lock and cannot harm a newer owner, since names are never reused.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/path.hpp"

namespace envctl {

/// A new file name that tells which process, on which node, chose it.
std::string owner_name();

/// Keeps touching a file or folder with an `owner_name`, so that other nodes see signs of life.
class Heartbeat {
 public:
  explicit Heartbeat(Path path);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

 private:
  class Worker;

  Path path_;
  std::shared_ptr<Worker> worker_;
};

/// Whether the process that `path` is named for has ended. On this node that is known for certain;
/// one on another node has ended if `path` has not been touched for `silence`. What has no
/// `owner_name` is not ours, and is never abandoned.
bool is_abandoned(const Path& path, std::chrono::seconds silence);
void remove_abandoned_in(const Path& folder, std::chrono::seconds silence);

/// An exclusive lock, also between threads. `path` is a folder that exists only while it is in use.
/// A killed holder's lock is taken over at once on its node, and after 20 s from another.
class FileLock {
 public:
  /// Waits for the lock. `on_wait` is called once if it is taken, to tell the user.
  static FileLock acquire(const Path& path, const std::function<void()>& on_wait = {});
  static std::optional<FileLock> try_acquire(const Path& path);

  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&& other) noexcept {
    owner_.swap(other.owner_);
    heartbeat_.swap(other.heartbeat_);
    return *this;
  }
  ~FileLock();

 private:
  explicit FileLock(Path owner);

  Path owner_;
  std::unique_ptr<Heartbeat> heartbeat_;
};

}  // namespace envctl
