#pragma once

#include <string>
#include <vector>

#include "base/toml.hpp"

namespace envctl {

/// How a package is placed in a generation, beyond what its archive says. docs/environments.md
/// describes the keys.
///
/// Paths are relative to the generation; `{site}` stands for its site-packages and `{toolkit}` for
/// its CUDA_HOME. In variables those are absolute, and there are also `{prefix}` (the generation),
/// `{cache}` (its JIT cache on the node) and `{driver}` (a folder with the node's libcuda).
struct Layout {
  /// A replacement within the files that match a glob.
  struct Edit {
    std::string files;
    std::string from;
    std::string to;

    bool operator==(const Edit&) const = default;
  };

  /// Variables for every program of the environment. They replace inherited values.
  StringMap variables;
  /// The same, but the user's own values win.
  StringMap defaults;
  /// Like `defaults`, for this package's programs alone.
  StringMap program_defaults;
  /// Leaves its conda activation scripts out.
  bool skip_activation = false;
  /// Sonames that Python loads before anything else, in this order.
  Strings preload;

  /// Globs on paths before any move. If `only` is given, nothing else is installed.
  Strings only;
  Strings exclude;
  /// Folders that go elsewhere, by their usual place.
  StringMap move;
  /// Further names, each with the file or folder that it stands for.
  StringMap links;
  /// Further files, each with its text. One that starts with `#!` is executable.
  StringMap texts;
  std::vector<Edit> edits;
  /// Its programs get no launcher, and its libraries keep their names: a sysroot.
  bool verbatim = false;

  /// Globs for folders that join the library search path, as `lib` always does.
  Strings libraries;
  /// Globs for folders whose `include` and `lib` become part of `{toolkit}`.
  Strings toolkit;
  /// The folder that holds the private glibc.
  std::string glibc;
  /// The folder that holds a forward-compatible driver, and the driver branches that accept it.
  std::string driver;
  Strings driver_branches;

  /// Adds what a further rule says.
  void merge(const Layout& other);
  bool operator==(const Layout&) const = default;
};

Layout read_layout(const Toml& table);
/// Writes the table `name`.
void write_layout(TomlWriter& out, std::string_view name, const Layout& layout);

}  // namespace envctl
