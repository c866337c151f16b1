// What a user asks to have added to a project or removed from it, as edits of its file.
#pragma once

#include <vector>

#include "model/lock.hpp"
#include "model/package_list.hpp"
#include "model/toml_edit.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

class Wishes {
 public:
  /// SPECs and paths, folders to use in place, and requirements or environment files.
  Wishes(const Workspace& workspace, const Strings& typed, const Strings& editable,
         const Strings& files);

  void apply(TomlEditor& editor) const;
  /// Throws if the lock breaks a hash or a constraint of the files, which a project cannot state.
  void check(const Lock& lock) const;
  /// Adds FILE:LINE to an error whose first literal is a name from a list or the project file.
  void locate(Error& error) const;

 private:
  struct Wish {
    Requirement requirement;
    PackageList::Item item;
  };

  void take(const PackageList::Item& item);
  void take_flavour(const std::string& flavour);
  Requirement without_flavour(Requirement wanted);
  void merge(Wish wish);

  const Workspace& workspace_;
  std::vector<Wish> wishes_;
  std::vector<Wish> constraints_;
  std::string flavour_;
};

/// Takes a package out of the project file. Throws, with the reason, if it is not named there.
void withdraw(const Workspace& workspace, TomlEditor& editor, const std::string& name);

}  // namespace envctl::ops
