#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/record.hpp"
#include "model/target.hpp"

namespace envctl {

/// envctl.lock: all that makes an environment, with no need of a manifest.
struct Lock {
  /// What was asked for, one line each (`Project::request`). A lock serves only that request.
  Strings request;
  Target target;
  /// The oldest driver that runs it; the launcher refuses an older one.
  std::optional<Version> least_driver;
  /// The newest glibc that any package needs.
  std::optional<Version> least_glibc;
  /// The interpreter of the installation that it is built on (`--base`), or empty.
  Path base;
  /// Ordered by key.
  std::vector<Record> packages;
  /// The project's, for those packages that are built.
  BuildSettingsMap builds;

  /// The package that has this name or provides this capability, or null.
  const Record* provider_of(std::string_view name) const;
  BuildSettings build_settings(const Record& record) const;
  /// The version of a package or capability: `python`, `torch`, `cuda`.
  std::optional<Version> version_of(std::string_view name) const;
};

Lock parse_lock(std::string_view text, const Path& origin);
Lock read_lock(const Path& path);
/// The same lock always gives the same text.
std::string format_lock(const Lock& lock);

}  // namespace envctl
