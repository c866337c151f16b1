// Turns a lock and its unpacked packages into a generation: a complete prefix that has no symlink
// and holds no mention of its own place.
#pragma once

#include <cstdint>
#include <span>

#include "base/reporter.hpp"
#include "project/lock.hpp"
#include "store/entry.hpp"

namespace envctl::env {

/// One package to install. What it points to must outlive the call that it is given to.
struct Package {
  const Record* record = nullptr;
  /// The tree of a conda package or a wheel; a source build arrives as a wheel's. Null for groups
  /// and `base` records, which have only a layout.
  const store::Entry* files = nullptr;
  /// `DIR/__pycache__/X.TAG.pyc` for each `DIR/X.py` of `files`; may be null.
  const store::Entry* bytecode = nullptr;
  /// The folder that an editable package was built in, with links resolved.
  Path editable_folder;
  /// A unified diff of its files in site-packages, or nothing.
  std::string_view patch;
};

/// What `launch::kEditableFile` holds for these packages; empty if none is editable.
std::string list_editable_folders(std::span<const Package> packages);

struct Totals {
  /// What went wrong without stopping the work.
  Strings faults;
  uint64_t files = 0;
  uint64_t bytes = 0;
  /// Bytes that had to be copied, because the store's files could not be shared.
  uint64_t copied_bytes = 0;
};

/// Fills `folder`, which is absent, empty or an earlier draft, with `packages` (all of the lock's,
/// or some), the launchers, the loader config, the lock and the receipt. The result runs in any
/// place. If this throws, the caller removes the folder; a `Prefix::draft` does that by itself. In
/// a draft, files that cannot be linked from the store are shared with the live generation.
/// `variables` are the project's own.
Totals materialize(const Lock& lock, std::span<const Package> packages, const Path& folder,
                   Reporter& reporter, const StringMap& variables = {});

/// The `variables` that a generation was made with; unset if its loader config cannot be read.
std::optional<StringMap> project_variables_of(const Path& generation);

}  // namespace envctl::env
