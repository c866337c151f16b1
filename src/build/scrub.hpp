// Takes the build's paths out of its results, so that they work in any environment and any place.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace envctl::build {

struct BuildPaths {
  /// Names for the build's generation, which stands for the one that the result will be in.
  Strings prefixes;
  /// Folders that will be gone.
  Strings temporary;
};

/// A library search path without the build's folders. Those in its generation become relative to
/// `$ORIGIN`, for a file that will be in the folder `place` of a generation, if that is known.
std::string portable_search_path(std::string_view search_path, const BuildPaths& paths,
                                 const std::optional<std::string>& place);

/// Edits a file's bytes, keeping every offset: search paths as above, a library that is needed by
/// its whole path to its name, and any other mention to a folder that does not exist.
/// Returns whether anything changed.
bool scrub(std::string& bytes, const BuildPaths& paths, const std::optional<std::string>& place);

}  // namespace envctl::build
