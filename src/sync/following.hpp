// A clone's own lists stay the truth: each command takes what has changed in them.
#pragma once

#include "interop/package_lists.hpp"
#include "sync/live_installer.hpp"

namespace envctl::sync {

struct ListChange {
  FollowedLists lists;
  PackageList list;
};

/// What the project's lists say now, unless it has taken that. A new project may find its lists.
std::optional<ListChange> changed_lists(const Workspace& workspace, const Job& job,
                                        const Stored& stored, const Project& project,
                                        const ListContext& context);

}  // namespace envctl::sync
