#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/variables.hpp"
#include "project/index.hpp"

namespace envctl::fetch {

struct Options {
  /// A folder or HTTP(S) URL laid out SOURCE/FILE (ENVCTL_MIRROR). Empty: ask the site's clients.
  std::string mirror;
  /// Use only the store and a mirror that is a folder.
  bool offline = false;
  /// What the `location` of a local file is relative to.
  Path project;
  /// The project's own, as its file has them. Use them through `usable_indexes`.
  Indexes indexes;

  /// A transfer that brings nothing for this long is started again.
  std::chrono::milliseconds stall = std::chrono::seconds(20);
  /// The pause before the first retry; each further one is twice as long.
  std::chrono::milliseconds backoff = std::chrono::milliseconds(250);

  /// A path of the project file as an absolute one.
  Path resolve(const std::string& path) const {
    return absolute_path(fs::absolute(expand_home(path), project));
  }
};

}  // namespace envctl::fetch
