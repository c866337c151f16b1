#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "env/tree.hpp"

namespace envctl::env {

/// A command that calls a Python function.
struct EntryPoint {
  std::string name;
  std::string module;
  std::string function;  ///< It may have dots.

  /// From `NAME = MODULE:FUNCTION [EXTRAS]`.
  static EntryPoint parse(std::string_view line);

  std::string path() const { return "bin/" + name; }
  Node script(const Record* owner) const;
};

/// The console and GUI scripts in the text of an entry_points.txt.
std::vector<EntryPoint> parse_entry_points(std::string_view text);

}  // namespace envctl::env
