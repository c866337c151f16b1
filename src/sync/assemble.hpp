// From a lock to a generation's files.
#pragma once

#include <optional>
#include <vector>

#include "build/context.hpp"
#include "env/materialize.hpp"
#include "env/prefix.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// The store entries of a lock's packages, but for those that only builds need. The lock must
/// outlive it.
struct PackageEntries {
  struct Item {
    const Record* record;
    std::optional<store::Entry> files;
    std::optional<store::Entry> bytecode;
    Path editable_folder;
    std::string_view patch;
  };
  std::vector<Item> items;

  /// These point into `items`.
  std::vector<env::Package> packages() const;
  Strings keys() const;
};

/// It refers to the workspace, which must outlive it.
build::Context build_context(const Workspace& workspace);

/// Tells which extensions lie in the editable packages' folders. A generation keeps it in this
/// file.
std::string editable_builds(const Workspace& workspace, const Lock& lock);
inline constexpr const char* kEditableBuildsFile = "envctl/editable-builds";

/// Whether a generation's editable packages were built in the folders that the lock names now. They
/// were not, if the project has been moved or copied since.
bool has_editables_in_place(const Workspace& workspace, const Lock& lock,
                            const env::Generation& generation);

/// Whether wheels get bytecode only for what the trial loads. Where programs are named, that is
/// what they need, and it is a tenth of the whole.
inline bool compiles_on_demand(const Workspace& workspace) {
  return !workspace.programs().empty() && workspace.options().trial;
}

/// Fetches, builds and compiles whatever the store lacks of the lock.
PackageEntries prepare_packages(const Workspace& workspace, const Lock& lock);

/// Makes a generation in `folder` with the lock's Python, these packages, and all that they need.
void materialize_part(const Workspace& workspace, const Lock& lock, Strings names,
                      const Path& folder);

/// Makes a generation in `folder` with only the lock's Python, and returns its interpreter.
Path bare_python(const Workspace& workspace, const Lock& lock, const Path& folder);

}  // namespace envctl::sync
