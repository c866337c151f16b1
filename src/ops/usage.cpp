#include "ops/usage.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <unordered_set>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "env/receipt.hpp"
#include "launch/names.hpp"
#include "launch/words.hpp"
#include "store/index.hpp"
#include "store/location.hpp"
#include "store/maintenance.hpp"

namespace envctl::ops {
namespace {

Usage usage_by_walk(const Path& folder) {
  Usage usage;
  boost::system::error_code closed;
  for (fs::recursive_directory_iterator
           each(folder, fs::directory_options::skip_permission_denied, closed),
       end;
       !closed && each != end; each.increment(closed)) {
    struct stat facts{};
    if (::lstat(each->path().c_str(), &facts) == 0 && S_ISREG(facts.st_mode))
      usage.bytes += facts.st_size;
    ++usage.inodes;
  }
  return usage;
}

}  // namespace

PrefixUsage usage_of(const env::Prefix& prefix) {
  PrefixUsage usage;
  std::unordered_set<uint64_t> seen;
  for (const env::Generation& generation : prefix.generations()) {
    Usage own = usage_by_walk(generation.root / launch::kHintsFolder);
    env::Listing listing;
    try {
      listing = env::read_listing(generation.root);
    } catch (const Error&) {
      own = usage_by_walk(generation.root);
    }
    own.inodes += listing.folders.size();
    usage.whole = {usage.whole.bytes + own.bytes, usage.whole.inodes + own.inodes};
    for (const env::Listing::File& file : listing.files) {
      own = {own.bytes + file.size, own.inodes + 1};
      if (seen.insert(file.hash ^ store::hash_content(file.path)).second)
        usage.whole = {usage.whole.bytes + file.size, usage.whole.inodes + 1};
    }
    usage.generations.emplace_back(generation.name, own);
  }
  return usage;
}

Usage usage_of(const store::Store& store) {
  const Usage caches = usage_by_walk(store.cache_path("any").parent_path());
  std::atomic<uint64_t> bytes = caches.bytes, inodes = caches.inodes;
  const Strings keys = store::all_keys(store);
  parallel_for(keys.size(), [&](size_t index) {
    const auto entry = store::read_entry(store.folder() / "entries" / keys[index]);
    if (!entry) return;
    std::unordered_set<std::string_view> paths;
    for (const store::Member& each : entry->members) {
      if (each.type != store::Member::Type::file) continue;
      for (std::string_view path = each.path; paths.insert(path).second;)
        path = launch::folder_of(path);
    }
    bytes += entry->size();
    inodes += paths.size() + 2;
  });
  return {bytes, inodes};
}

std::set<Path> known_prefixes() {
  std::set<Path> prefixes;
  for (const Path& store : store::possible_stores()) {
    if (::access(store.c_str(), R_OK | X_OK) != 0) continue;
    for (const Path& generation : store::users_of(store)) {
      struct stat facts{};
      if (::stat(generation.c_str(), &facts) == 0 && facts.st_uid == ::geteuid())
        prefixes.insert(generation.parent_path());
    }
  }
  return prefixes;
}

}  // namespace envctl::ops
