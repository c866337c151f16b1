#pragma once

#include <string>
#include <vector>

#include "model/recipe.hpp"
#include "model/request.hpp"
#include "model/target.hpp"

namespace envctl {

inline constexpr uint64_t kProjectFormat = 1;

/// envctl.toml: what the user asks for. Its paths are relative to its folder.
struct Project {
  std::string profile;
  std::vector<Requirement> packages;
  /// Those of `packages` that are folders to be used in place.
  Strings editable;
  /// Ranges that hold for a package if something brings it in.
  std::vector<Requirement> constraints;
  /// Ranges that take the place of whatever other packages ask of a package.
  std::vector<Requirement> overrides;
  Indexes indexes;
  /// A day, as YYYY-MM-DD. Python packages that were published after it are not chosen.
  std::string exclude_newer;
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

  Request request() const;
};

/// Throws unless the text is a day that exists, written YYYY-MM-DD.
void require_day(std::string_view text);

Project parse_project(std::string_view text, const Path& origin);

}  // namespace envctl
