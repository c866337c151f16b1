#pragma once

#include <string>
#include <vector>

#include "manifest/recipe.hpp"
#include "project/request.hpp"
#include "spec/target.hpp"

namespace envctl {

inline constexpr uint64_t kProjectFormat = 1;

/// Other tools' files that stay the truth for the top level's packages.
struct FollowedLists {
  Strings files;
  /// The further parts of a pyproject.toml among them.
  Strings extras;
  Strings groups;
  /// Of what they said when they were last taken, and what they gave: packages, and lines such as
  /// `constraints: SPEC`.
  std::string digest;
  Strings gave;
};

using Hashes = std::map<std::string, Strings>;

/// envctl.toml: what the user asks of one environment. Its paths are relative to its folder.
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
  /// The SHA-256 digests that a package's file may have, by its name, and those of a mirror's
  /// builds, by their keys.
  Hashes hashes;
  /// By package, the file of a unified diff to apply to it.
  StringMap patches;
  /// Set for the environment's programs. Like the tasks, they are no part of a lock.
  StringMap variables;
  /// Python files that the environment must fit.
  Strings programs;
  FollowedLists lists;
  /// Shell commands by name.
  StringMap tasks;
  /// The names of all the file's named environments.
  Strings environments;

  Request request() const;
  /// Whether one generation serves both.
  bool is_same_environment(const Project& other) const {
    return request() == other.request() && variables == other.variables && patches == other.patches;
  }
};

/// An environment's name as paths have it; empty for the top level. Throws if it cannot be one.
std::string environment_name(std::string_view written);

/// Throws unless the text is a day that exists, written YYYY-MM-DD.
void require_day(std::string_view text);

/// `environment` is an `environment_name`. A mistake in any other is an error too.
Project parse_project(std::string_view text, const Path& origin, std::string_view environment = "");

/// The text of a project file with one environment's part as it was in `earlier`.
std::string with_environment_from(const std::string& earlier, const std::string& now,
                                  std::string_view environment);

}  // namespace envctl
