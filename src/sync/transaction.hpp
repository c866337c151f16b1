// The project file, the lock and the live generation change together or not at all.
//
// Three renames cannot be one. So the new files are first written beside the old, named for their
// generation, and the switch of `current` decides: after a crash, the next envctl finishes the
// renames if that generation is live, and discards the files if it is not.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lock.hpp"
#include "env/prefix.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Keeps other changes to a project out, and first recovers one that was cut short.
class Transaction {
 public:
  explicit Transaction(const Workspace& workspace);

  /// Makes a generation live, with the project file and the lock that it holds. Throws if someone
  /// has edited either since the transaction began.
  void commit(const env::Generation& generation) const;
  /// Replaces one file of the project, with no generation. Throws likewise.
  void write(const Path& file, const std::string& text) const;

  /// Whether it began by finishing a change whose generation was live already.
  bool has_recovered() const { return has_recovered_; }

 private:
  void require_unedited(const Path& file) const;
  bool has_changed(const Path& file) const;

  const Workspace& workspace_;
  std::vector<FileLock> locks_;
  bool has_recovered_;
  /// The project file and the lock, as they were when the transaction began.
  std::map<Path, std::optional<std::string>> texts_;
};

/// Whether a change was cut short, so that the project's files may lag until a Transaction starts.
bool needs_recovery(const Workspace& workspace);

}  // namespace envctl::sync
