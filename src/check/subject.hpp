#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/variables.hpp"
#include "host/python.hpp"
#include "model/lock.hpp"
#include "model/target.hpp"

namespace envctl::check {

/// The process to be checked: a Python, how it is started, and the nodes that it is for.
struct Subject {
  host::Python python;
  std::string program;  ///< The interpreter's ELF file, with no links in its path.
  /// The dynamic loader, where it is not the one that the program names.
  std::string loader;
  Strings library_path;
  Strings preloads;
  Variables variables;
  Target target;
  /// Set for a generation of envctl's.
  std::optional<Lock> lock;

  /// The value of one of its variables, or nothing.
  std::string variable(const std::string& name) const {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second : "";
  }
};

}  // namespace envctl::check
