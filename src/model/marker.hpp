#pragma once

#include <set>
#include <string_view>

#include "model/version.hpp"

namespace envctl {

/// Evaluates a PEP 508 marker, such as `python_version < "3.12" and extra == "gg"`, for CPython
/// on x86-64 Linux. An empty marker holds; a malformed one throws.
bool marker_holds(std::string_view marker, const Version& python, std::string_view extra = "");

/// The extras that a marker names, normalized.
std::set<std::string> extras_in(std::string_view marker);

}  // namespace envctl
