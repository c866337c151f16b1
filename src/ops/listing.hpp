// Views of a lock for `envctl list`.
#pragma once

#include "sync/workspace.hpp"

namespace envctl::ops {

/// By key, the later release of each package that has one: on its index, or else in the manifest.
/// Whether that fits the rest is not asked.
std::map<std::string, Version> later_releases(const sync::Workspace& workspace, const Lock& lock);

struct Branch {
  const Record* record;
  size_t depth;
  /// Its dependencies are under an earlier branch.
  bool is_repeated;
};

/// Depth first, from `roots`, or else from what was asked for and what nothing needs.
std::vector<Branch> dependency_tree(const Lock& lock, std::vector<const Record*> roots);

}  // namespace envctl::ops
