#pragma once

#include <string>
#include <string_view>

namespace envctl::build {

/// The text of one of this folder's Python files, to be run with `python -c`.
std::string script_text(std::string_view name);

}  // namespace envctl::build
