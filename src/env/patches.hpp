// A package that is open for edits has private, writable copies of its text files, until
// `patch --save` makes a generation with the edits as a patch.
#pragma once

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::env {

/// The keys of a generation's open packages.
Strings open_packages(const Path& generation);

/// `site` is the generation's site-packages, relative to it.
void open_package(const Path& generation, const std::string& site, const std::string& key);

/// Makes the copies read-only again, so that an editor that still has one open says so.
void seal_package(const Path& generation, const std::string& key);

/// The files of an open package that were changed, deleted or added, relative to the generation.
Strings edits_to(const Path& generation, const std::string& key);

}  // namespace envctl::env
