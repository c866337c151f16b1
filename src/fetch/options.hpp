#pragma once

#include <string>

#include "base/path.hpp"

namespace envctl::fetch {

struct Options {
  /// A folder or HTTP(S) URL laid out SOURCE/FILE (ENVCTL_MIRROR). Empty: ask the site's clients.
  std::string mirror;
  /// Use only the store and a mirror that is a folder.
  bool offline = false;
  /// What the `location` of a local file is relative to.
  Path project;
};

}  // namespace envctl::fetch
