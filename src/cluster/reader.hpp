#pragma once

#include "base/reporter.hpp"
#include "cluster/index.hpp"

namespace envctl::cluster {

/// A pack that is open, and whose index is known to be intact.
class Pack {
 public:
  explicit Pack(const Path& path);

  const Path& path() const { return path_; }
  const Index& index() const { return index_; }

  /// Writes the members into an empty folder. It writes no byte that the index does not state, and
  /// none from a frame that fails its checksum. If it throws, the caller removes the folder.
  void extract(const Path& folder, Reporter& reporter) const;

 private:
  Path path_;
  Fd file_;
  Index index_;
};

}  // namespace envctl::cluster
