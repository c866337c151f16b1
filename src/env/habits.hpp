// What shells and editors look for in a venv, in a prefix.
#pragma once

#include "env/prefix.hpp"

namespace envctl::env {

inline constexpr const char* kActivateFile = "bin/activate";
std::string_view activate_text();

/// Writes `bin/activate`, and a `.pth` file that leads editors to the live generation. A file of
/// the user's own stays, and so does a prefix that is read-only.
void add_venv_files(const Path& prefix, const Generation& live);
void remove_venv_files(const Path& prefix);

}  // namespace envctl::env
