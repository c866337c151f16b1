#pragma once

#include "base/files.hpp"
#include "base/lock.hpp"

namespace envctl::cluster {

/// A hidden folder for work that is then put in place by rename. What is left in it is removed,
/// and so are the drafts that killed processes left in the same parent.
class Draft {
 public:
  explicit Draft(const Path& parent);

  const Path& path() const { return path_; }

 private:
  TempFolder folder_;
  Path path_;
  Heartbeat heartbeat_;
};

/// The nearest folder above `path` that exists.
Path existing_folder_of(const Path& path);
/// Whether this is the name of a Draft's folder.
bool is_draft_name(std::string_view name);

}  // namespace envctl::cluster
