#pragma once

#include <string>
#include <vector>

#include "model/recipe.hpp"
#include "model/requirement.hpp"
#include "model/target.hpp"

namespace envctl {

inline constexpr uint64_t kProjectFormat = 1;

/// envctl.toml: what the user asks for. Its paths are relative to its folder.
struct Project {
  std::string profile;
  std::vector<Requirement> packages;
  /// Those of `packages` that are folders to be used in place.
  Strings editable;
  /// The interpreter of an existing installation to build on.
  std::string base;
  /// A site's CUDA toolkit, to build with instead of conda-forge's.
  std::string cuda_home;
  Strings manifests;
  /// Local checkouts that take the place of recipes' sources, by package.
  StringMap sources;
  BuildSettingsMap builds;
  /// Whether to carry a private glibc, so that the environment also runs on older hosts.
  bool portable = true;
  Target target;

  /// All that a lock depends on, in a canonical form.
  Strings request() const;
};

Project parse_project(std::string_view text, const Path& origin);

}  // namespace envctl
