#pragma once

#include "base/files.hpp"

namespace envctl {

/// A private folder under $TMPDIR that names its owner. A killed envctl leaves it behind, perhaps
/// with gigabytes in it, and the name lets another one remove it.
class WorkFolder {
 public:
  WorkFolder();

  const Path& path() const { return folder_.path(); }

  /// Removes those of this user whose owner has ended, and returns how many there were.
  static size_t clear_abandoned(bool dry_run = false);

 private:
  TempFolder folder_;
};

}  // namespace envctl
