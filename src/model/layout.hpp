#pragma once

#include <string>

#include "model/toml.hpp"

namespace envctl {

/// How a package is placed in a generation, beyond what its archive says.
struct Layout {
  /// Variables for every program of the environment. `{prefix}` and `{site}` stand for the
  /// generation and its site-packages.
  StringMap variables;
  /// Sonames that Python loads before anything else, in this order.
  Strings preload;

  /// Adds what a further rule says.
  void merge(const Layout& other);
  bool operator==(const Layout&) const = default;
};

Layout read_layout(const Toml& table);
/// Writes the table `name`.
void write_layout(TomlWriter& out, std::string_view name, const Layout& layout);

}  // namespace envctl
