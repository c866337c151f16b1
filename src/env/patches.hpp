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

/// Stands for these files as they are now.
std::string state_of(const Path& generation, const Strings& paths);
/// Notes that a patch holds the files in that state.
void note_saved(const Path& generation, const std::string& state);
/// Those that no patch holds as they are now.
Strings without_saved(const Path& generation, Strings paths);

}  // namespace envctl::env
