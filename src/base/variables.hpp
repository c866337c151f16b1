#pragma once

#include <map>
#include <optional>
#include <string>

namespace envctl {

/// Environment variables by name.
using Variables = std::map<std::string, std::string>;

/// The value of one of this process's variables; an empty one counts as unset.
std::optional<std::string> variable(const char* name);
Variables current_variables();

}  // namespace envctl
