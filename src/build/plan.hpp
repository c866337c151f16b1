// Where a build's result would be found, and what it costs to make if it is not there.
#pragma once

#include "fetch/fetch.hpp"
#include "project/lock.hpp"
#include "store/store.hpp"

namespace envctl::build {

/// The store's key for a record's result: `build_key`, and for an editable one its folder's state.
std::string result_key(const Lock& lock, const Record& record, const fetch::Options& options);

/// A mirror's name for the result with this key.
std::string build_archive_name(const std::string& key);

/// With this node's cores and memory; unset if the recipe compiles and gives no cost.
std::optional<uint64_t> estimate_seconds(const Lock& lock, const Record& record);

/// A build that `fetch_and_build` would make.
struct PlannedBuild {
  const Record* record;
  std::optional<uint64_t> seconds;
  /// Its makers' wheels have yet to be looked for.
  bool may_be_prebuilt = false;
};

/// What the store lacks. It fetches and writes nothing.
std::vector<PlannedBuild> plan_builds(const Lock& lock, const store::Store& store,
                                      const fetch::Options& options);

}  // namespace envctl::build
