#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/variables.hpp"
#include "host/python.hpp"
#include "project/lock.hpp"
#include "spec/target.hpp"

namespace envctl::check {

/// The process to be checked: a Python, how it is started, and the nodes that it is for.
struct Subject {
  host::Python python;
  /// That of `program`, which need not be this node's.
  Arch arch = kHostArch;
  std::string program;  ///< The interpreter's ELF file, with no links in its path.
  /// The dynamic loader, where it is not the one that the program names.
  std::string loader;
  Strings library_path;
  Strings preloads;
  Variables variables;
  Target target;
  /// Both are set for a generation of envctl's, and for a venv that was made from one.
  std::optional<Lock> lock;
  Path generation;
  /// Whether the Python is a venv's, which pip manages, over that generation.
  bool is_venv = false;

  Interpreter interpreter() const { return {python.version, arch}; }
  bool is_generation() const { return lock && !is_venv; }
  /// Only a lock says that there is no GPU: a login node has none either.
  bool may_use_gpu() const { return !is_generation() || !target.gpus.empty(); }

  /// The value of one of its variables, or nothing.
  std::string variable(const std::string& name) const {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second : "";
  }
};

}  // namespace envctl::check
