#pragma once

#include <set>
#include <string_view>

#include "base/arch.hpp"
#include "spec/version.hpp"

namespace envctl {

/// What markers can tell apart. It is always CPython on Linux.
struct Interpreter {
  Version python;
  Arch arch = Arch::x86_64;
};

/// Evaluates a PEP 508 marker, such as `python_version < "3.12" and extra == "gg"`. An empty marker
/// holds; a malformed one throws.
bool marker_holds(std::string_view marker, const Interpreter& interpreter,
                  std::string_view extra = "");

/// The extras that a marker names, normalized.
std::set<std::string> extras_in(std::string_view marker);

}  // namespace envctl
