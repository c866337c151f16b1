// The packages that a command adds to a project, whether typed or read from a list.
#pragma once

#include "base/toml_edit.hpp"
#include "sync/job.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

struct Additions {
  struct Item {
    Requirement requirement;
    PackageList::Item listed;
  };

  std::vector<Item> items;
  std::vector<Item> constraints;
  Hashes hashes;
  StringMap variables;
  /// The names of those that are from a list.
  Strings listed_variables;
  std::vector<Requirement> overrides;
  /// Versions to take where they fit, before those of the lock.
  Preferences preferences;
  Indexes indexes;
  /// Those of their URLs that had credentials, which are used once and not saved.
  Strings logins;
  /// The build that a list's index or marker package stands for, such as "cu121".
  std::string flavour;
  /// The packages whose pins hold torch as much as its own does.
  Strings family;
  /// What `loosen` has given up, as it was.
  Strings loosened;

  /// Gives up the range of one of `items` or `constraints`; or the whole, if it has none.
  void loosen(std::vector<Item>& list, std::vector<Item>::iterator item);
};

/// Gives a name to each of the list's items, and to what was typed.
Additions name_additions(const Workspace& workspace, const Wanted& wanted, PackageList list);

void add_to_project(const Workspace& workspace, TomlEditor& editor, const Additions& additions);

/// Adds FILE:LINE to an error about a name from a list or the project file.
void locate(Error& error, const Workspace& workspace, const Additions& additions);

/// A test for the items of a list in the project file.
inline auto is_named(const std::string& name) {
  return [name](const std::string& spec) { return Requirement::parse(spec).name == name; };
}

}  // namespace envctl::sync
