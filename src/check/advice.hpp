// Fixes in the words of the installation's own tool, none of which needs root.
#pragma once

#include <string>

#include "check/owners.hpp"

namespace envctl::check {

/// "run `pip install 'numpy<2'`", or the same for envctl.
std::string how_to_install(const Subject& subject, std::string_view requirement);
/// The same for a package of conda-forge. A venv needs its `folder`, `lib` or `bin`, on a path.
std::string how_to_install_conda(const Subject& subject, std::string_view package,
                                 std::string_view folder);
/// How `user` can get a library that is nowhere, or do without it.
std::string how_to_get_library(const Subject& subject, const Owner& user, std::string_view soname);
/// What to do when `user` needs one release of a library, and `provider` has installed another.
std::string how_to_match_release(const Subject& subject, std::string_view user,
                                 std::string_view needed, std::string_view installed,
                                 const Owner& provider);
/// The step that puts a package's files back.
std::string how_to_reinstall(const Subject& subject, const Owner& owner);

}  // namespace envctl::check
