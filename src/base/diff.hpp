// Applying unified diffs, as `diff -u` and `git diff` write them.
#pragma once

#include "base/text.hpp"

namespace envctl {

struct FileDiff {
  struct Hunk {
    size_t line = 0;  ///< Where its old lines were, from 0.
    /// Each with its mark, and with its line break unless the file ends without one.
    Strings lines;
  };

  /// Without its `a/` or `b/`.
  std::string path;
  bool creates = false;
  bool deletes = false;
  std::vector<Hunk> hunks;

  /// Each hunk goes where its old lines are nearest to its place. Throws if they are nowhere.
  std::string applied_to(std::string_view text) const;
};

/// Throws if it is cut off, has no file, or names one outside its folder.
std::vector<FileDiff> parse_diff(std::string_view text);

}  // namespace envctl
