#pragma once

#include <string>

#include "project/lock.hpp"
#include "sync/transaction.hpp"
#include "sync/verdict.hpp"

namespace envctl::sync {

/// The bytes that the project's two files are to have.
struct ProjectFiles {
  std::string project;
  std::string lock;

  bool operator==(const ProjectFiles&) const = default;
};

/// A whole generation that has no name yet. It is removed unless it is made live.
struct Draft {
  TempFolder folder;
  /// Of the store's entries that it is made from.
  Strings keys;
  Verdict verdict;
};

/// Fetches and builds what the lock needs, lays it out, and judges the result. Of an `earlier`
/// draft's folder, only what differs is changed.
Draft make_draft(const Workspace& workspace, const Lock& lock, const ProjectFiles& files,
                 std::optional<TempFolder> earlier = {});

/// A failure leaves the project and the environment as they were.
env::Generation make_live(const Workspace& workspace, const Transaction& transaction, Draft draft);

}  // namespace envctl::sync
