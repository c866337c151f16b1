// What `gc` and `verify` do to the store. Both touch only the user's own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace envctl::store {

struct Garbage {
  Strings keys;  ///< Entries that no known environment and no running envctl uses.
  size_t scratch_folders = 0;
  /// What removing them frees: a file that an environment still links to is not counted.
  uint64_t bytes = 0;
  uint64_t files = 0;
};

/// Works on a full disk too.
Garbage collect_garbage(const Store& store, bool dry_run);

struct Damage {
  std::string key;
  /// The members that are missing or altered; none if the entry's index is what is damaged.
  Strings paths;
};

/// The keys of all entries, sorted.
Strings all_keys(const Store& store);
/// The generations that a store, given by its `folder()`, remembers and that are still there.
std::vector<Path> users_of(const Path& store);

/// Reads every file of these entries and compares its hash. An absent entry is not damaged.
std::vector<Damage> verify(const Store& store, const Strings& keys, Reporter& reporter);
/// Removes an entry, so that the next `acquire` or `produce` makes it afresh.
void evict(const Store& store, const std::string& key);

}  // namespace envctl::store
