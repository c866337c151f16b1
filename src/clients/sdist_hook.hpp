#pragma once

#include "base/process.hpp"

namespace envctl::clients {

/// Makes this pip take an sdist's metadata from the archive instead of running its build backend,
/// so that it needs neither torch nor a compiler. `folder` takes a file that must outlast the call.
/// Returns the option that must follow pip's verb.
std::string leave_sdists_unrun(Command& pip, const Path& folder);

}  // namespace envctl::clients
