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

/// Whether the job starts a project from the lists that lie in its folder.
bool is_first(const Workspace& workspace, const Job& job, const Stored& stored);

/// Whether the job's extras and groups become part of what is followed.
bool follows_parts(const Workspace& workspace, const Job& job, const Stored& stored,
                   const Project& project);

}  // namespace envctl::sync
