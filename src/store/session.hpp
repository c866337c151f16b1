// What `gc` and a running envctl tell each other, with no lock held for long.
//
// A process lists the keys that it holds in its scratch folder, and then waits if `gc` is choosing.
// `gc` takes its lock, and then reads those lists. Whichever comes second sees the other.
#pragma once

#include <mutex>
#include <set>

#include "base/lock.hpp"
#include "store/location.hpp"
#include "store/store.hpp"

namespace envctl::store {

// The folders and files of a store.
inline constexpr const char* kEntriesFolder = "entries";
inline constexpr const char* kLocksFolder = "locks";
inline constexpr const char* kScratchFolder = "tmp";
inline constexpr const char* kUsersFolder = "users";
inline constexpr const char* kCachesFolder = "caches";
inline constexpr const char* kHoldsFile = "holds";
inline constexpr const char* kCollectorLock = "locks/.gc";

/// A process on another node that has been silent for this long is taken to be dead.
inline constexpr std::chrono::hours kSessionSilence(6);

/// Throws unless `key` is safe as a file name.
std::string checked_key(const std::string& key);
/// Takes an entry out of use at once, under a name that `gc` removes; empty if it is absent.
Path retire_entry(const Path& entry);

/// One process's presence in a store. Nothing is written until something is needed.
class Store::Session {
 public:
  Session(Path own_folder, Path shared_folder)
      : own(std::move(own_folder)), shared(std::move(shared_folder)) {}
  ~Session();

  /// Makes the store and this process's scratch folder, if need be, and returns the latter.
  const Path& begin();
  void hold(const Strings& keys);

  const Path own;
  const Path shared;
  const std::optional<gid_t> group = group_of_store(own);

 private:
  std::mutex mutex_;
  Path scratch_;
  std::optional<Heartbeat> heartbeat_;  ///< Set once `scratch_` is made.
  std::set<std::string> held_;
};

}  // namespace envctl::store
