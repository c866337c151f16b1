// What a command asks of a project, as plain data.
#pragma once

#include <set>

#include "interop/package_list.hpp"
#include "resolve/resolve.hpp"

namespace envctl::sync {

/// What the options say of the project, as they were typed. What is unset stays as it is.
struct Settings {
  /// The environment may be one that the project file lacks.
  bool may_be_new = false;
  std::optional<std::string> profile;
  std::optional<std::string> base;
  Strings manifests;
  /// Directories by package.
  StringMap sources;
  Target target;
  /// What `target` leaves out is taken out of the project.
  bool is_whole_target = false;
  std::vector<Requirement> overrides;
  std::optional<std::string> exclude_newer;
  std::set<std::string> removed;
  Hashes hashes;
  Strings programs;
  /// By package, its patch; an empty one is dropped.
  StringMap patches;
  /// Lists that take the place of those that the project has followed.
  std::optional<FollowedLists> lists;
};

/// Where the packages to add are named.
struct Wanted {
  /// SPECs and paths.
  Strings typed;
  /// Directories to use in place.
  Strings editable;
  Strings lists;
  PyprojectParts parts;
  /// An existing environment.
  std::optional<Path> adopted;
  /// With no project yet, take the lists that lie in its folder.
  bool finds_lists = false;
};

struct Job {
  Settings settings;
  Wanted wanted;
  resolve::Refresh refresh;
  /// Write the project file and the locks, and install nothing.
  bool lock_only = false;
  /// Unless the project file is edited, leave the other environments' locks as they are.
  bool alone = false;
  /// Make a new generation, though the live one serves and may have these packages open for edits.
  bool renews = false;
  Strings closes;
  /// Solve, and change nothing.
  bool dry_run = false;

  bool changes_packages() const {
    return !wanted.typed.empty() || !wanted.editable.empty() || !wanted.lists.empty() ||
           !settings.removed.empty();
  }
};

}  // namespace envctl::sync
