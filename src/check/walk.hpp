#pragma once

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::check {

struct Listing {
  /// Relative to the folder that was listed, in no order.
  Strings files;
  Strings links;
};

/// What lies under a folder, without bytecode caches and without following links. It takes one
/// pass over each folder and examines no file, which is what a parallel file system is slow at.
/// With `packages_only`, it enters only folders that have an `__init__.py`.
Listing list_site(const Path& folder, bool packages_only);

}  // namespace envctl::check
