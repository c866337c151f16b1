#pragma once

#include <string>

#include "model/toml.hpp"

namespace envctl {

/// How a source becomes something installable. The default is one PEP 517 build at its top.
struct Recipe {
  StringMap variables;

  bool operator==(const Recipe&) const = default;
};

Recipe read_recipe(const Toml& table);
/// Writes the table `name`.
void write_recipe(TomlWriter& out, std::string_view name, const Recipe& recipe);

}  // namespace envctl
