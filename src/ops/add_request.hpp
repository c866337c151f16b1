// What a user asks to have added to a project or removed from it, as edits of its file.
#pragma once

#include <vector>

#include "model/lock.hpp"
#include "model/package_list.hpp"
#include "model/toml_edit.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

class AddRequest {
 public:
  /// SPECs and paths, directories to use in place, and what was read from files.
  AddRequest(const Workspace& workspace, const Strings& typed, const Strings& editable,
             PackageList list);

  const Preferences& preferences() const { return preferences_; }
  void apply(TomlEditor& editor) const;
  /// Throws if the lock breaks a hash of the files, which a project cannot state.
  void check(const Lock& lock) const;
  /// A list was written for another machine. If the error comes from a part of it that can be done
  /// without, such as an index that this node cannot reach, this gives that up with a warning.
  /// Returns whether the request has changed. `solves` tries the request as it then is.
  bool relax(const Error& error, const std::function<bool()>& solves);
  /// Adds FILE:LINE to an error about a name from a list or the project file.
  void locate(Error& error) const;

 private:
  struct Item {
    Requirement requirement;
    PackageList::Item listed;
  };

  void take(const PackageList::Item& listed);
  void merge(Item item);
  bool relax_indexes(const Error& error);
  bool relax_conda(const Error& error);
  bool relax_optional(const Error& error, const std::function<bool()>& solves);
  std::string first_unsolvable(const std::function<bool()>& solves);

  const Workspace& workspace_;
  std::vector<Item> items_;
  std::vector<Requirement> constraints_;
  std::vector<Requirement> overrides_;
  Preferences preferences_;
  Indexes indexes_;
  /// The build that a list's index or marker package stands for, such as "cu121".
  std::string flavour_;
  int conda_failures_ = 0;
};

/// Takes a package out of the project file. Throws, with the reason, if it is not named there.
void withdraw(const Workspace& workspace, TomlEditor& editor, const std::string& name);

}  // namespace envctl::ops
