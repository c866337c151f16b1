// What environments and the store take of a quota. It comes from their receipts and indexes, since
// a walk over a cluster's file system takes minutes.
#pragma once

#include <set>

#include "env/prefix.hpp"
#include "store/store.hpp"

namespace envctl::ops {

struct Usage {
  uint64_t bytes = 0;
  /// Files and directories.
  uint64_t inodes = 0;
};

struct PrefixUsage {
  /// With a file that several generations have counted once.
  Usage whole;
  std::vector<std::pair<std::string, Usage>> generations;
};

PrefixUsage usage_of(const env::Prefix& prefix);
Usage usage_of(const store::Store& store);

/// This user's prefixes that any of their stores remembers.
std::set<Path> known_prefixes();

}  // namespace envctl::ops
