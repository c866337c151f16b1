// Where a project's environments live. With the setting `environments`, that is
//
//   DIR/NAME-DIGEST/.envctl   as it would be in the project
//   DIR/NAME-DIGEST/project   the project's path
//
// and the project's own `.envctl` holds links to it. That stays a directory, which git ignores and
// the sandbox can seal.
#pragma once

#include "base/path.hpp"

namespace envctl::sync {

/// The `.envctl` that the project has, else the one that it is to get. A copy of a project does not
/// share the original's.
Path home_of_environments(const Path& project);

/// Makes the project and that folder point to each other.
void link_home(const Path& project);

/// Undoes that, if no environment came of it.
void unlink_empty_home(const Path& project);

}  // namespace envctl::sync
