// The `[variables]` of the project file. They act as if the user had exported them, so PYTHONPATH
// and LD_LIBRARY_PATH among them are treated like the user's own.
#pragma once

#include <string>
#include <vector>

#include "launch/config.hpp"
#include "launch/environment.hpp"

namespace envctl::launch {

inline constexpr std::string_view kProjectMark = "{project}";

/// Sets each in turn, with `{project}` and `${NAME}` filled in. One that uses an unset variable is
/// left out. What the user has set since entering this generation stays.
/// Returns a line of warning for each that is left out.
std::string set_project_variables(Environment& variables, const std::vector<Setting>& settings,
                                  const std::string& root);

}  // namespace envctl::launch
