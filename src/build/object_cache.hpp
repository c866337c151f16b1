#pragma once

// What a package's build keeps in the store between attempts:
//
//   caches/builds/NAME-TOOLCHAIN/objects/   ccache's directory
//   caches/builds/NAME-TOOLCHAIN/env/       the build's generation, while it runs
//
// The generation lies here because its path is part of every compiler command, and ccache finds an
// object again only for the same command. Each package has a cache of its own, so that no source's
// code can plant an object in another's build.

#include <chrono>

#include "base/lock.hpp"
#include "base/variables.hpp"
#include "build/context.hpp"

namespace envctl::build {

class ObjectCache {
 public:
  /// Waits for any other build that uses it.
  ObjectCache(const Lock& lock, const Record& record, const Context& context);
  ObjectCache(const ObjectCache&) = delete;
  ObjectCache& operator=(const ObjectCache&) = delete;
  ~ObjectCache();

  Path objects() const { return folder_ / "objects"; }
  /// Absent at first, and removed at the end.
  Path generation() const { return folder_ / "env"; }
  /// ccache's settings for a source that is built below `root`.
  Variables ccache_variables(const Path& root) const;
  /// Drops the objects, once nothing will ask for them again.
  void clear() const;

 private:
  std::string toolchain_;
  Path folder_;
  FileLock lock_;
};

/// Removes what killed builds left in $TMPDIR and the store, and objects that no build has used for
/// `keep`. Returns the number of folders.
size_t clear_leftovers(const store::Store& store, std::chrono::seconds keep, bool dry_run);

}  // namespace envctl::build
