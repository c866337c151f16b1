// manifests/imports.toml, which explains each member.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/toml.hpp"

namespace envctl {

struct ImportFacts {
  struct Need {
    std::string title;
    Strings words;
    std::string fix;
  };

  Strings strays;
  Strings taken_for_granted;
  Strings costly;
  Strings scanners;
  StringMap blame;
  StringMap variables;
  std::map<std::string, Strings> also;
  StringMap providers;
  /// By dotted name, the releases that have it.
  StringMap removed;
  StringMap home;
  StringMap companions;
  StringMap gpu_builds;
  /// By package, a program and the conda package that has it.
  std::map<std::string, Strings> starts;
  Strings removed_from_python;
  /// By series, such as "3.12".
  StringMap python_published;
  std::vector<Need> needs;

  /// Whether a package is the provider of some module, and so is no private one.
  bool is_well_known(std::string_view package) const;
};

const ImportFacts& import_facts();

}  // namespace envctl
