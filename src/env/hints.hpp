// Start hints, which runtime/python/_envctl_hints.py writes and explains.
#pragma once

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::env {

/// The names of the hints in a folder.
Strings list_hints(const Path& folder);

/// Links or copies them into another, as far as that works.
void share_hints(const Path& from, const Path& to);

/// The files of which a generation's hints have parts read, in the order of use.
Strings files_read_at_start(const Path& generation);

}  // namespace envctl::env
