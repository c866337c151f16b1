#pragma once

#include <functional>

#include "base/reporter.hpp"
#include "fetch/options.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"
#include "store/store.hpp"

namespace envctl::build {

/// Where sources and packages come from, and where results go.
struct Context {
  const store::Store& store;
  const fetch::Options& fetch;
  Reporter& reporter;
  /// Gives the path of ccache, or an empty one. Called only if there is something to compile.
  std::function<Path()> compiler_cache;
  /// What the project states of a mirror's builds, by their keys.
  Hashes hashes;
  /// A locked wheel that cannot be had is an error, and is not built in its place.
  bool is_locked = false;
  /// If set, it makes these builds of the lock in our place, and leaves them in the store. All that
  /// they need has been fetched by then.
  std::function<void(const Lock&, const Strings& names)> build_elsewhere;
};

}  // namespace envctl::build
