#pragma once

#include <optional>
#include <string>
#include <vector>

#include "manifest/checkout.hpp"
#include "manifest/record.hpp"
#include "project/request.hpp"
#include "spec/marker.hpp"
#include "spec/target.hpp"

namespace envctl {

inline constexpr uint64_t kLockFormat = 3;

/// What envctl learned by trying an environment.
struct Repair {
  enum class Kind {
    hold_back,  ///< A range that keeps a package from releases that broke another.
    add,        ///< A package that another needs and does not declare.
  };

  Kind kind = Kind::hold_back;
  Requirement requirement;
  /// The label of the release that it makes work. It is dropped when that leaves the lock.
  std::string mends;
  std::string reason;
  /// Only a `--try` command has shown the need, so no later trial would find it again.
  bool is_lasting = false;

  /// The version in a hold-back's range.
  Version bound() const {
    return Version::try_parse(
               replace_all(split_once(requirement.versions.str(), "<").second, "=", ""))
        .value_or(Version());
  }
  std::string spec() const { return requirement.str(); }
  Dependency dependency() const { return {requirement, reason}; }
};

using Repairs = std::vector<Repair>;

/// envctl.lock: all that makes an environment, with no need of a manifest.
struct Lock {
  Request request;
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
  Repairs repairs;
  /// By package, the text of its patch.
  StringMap patches;
  /// As it was read, since a generation knows its lock by the hash of its text.
  uint64_t format = kLockFormat;

  Arch arch() const { return target.machine(); }
  Interpreter interpreter() const;
  /// The package that has this name or provides this capability, or null.
  const Record* provider_of(std::string_view name) const;
  /// The same, or else the package that stands in for it.
  const Record* supplier_of(std::string_view name) const;
  /// The records that answer to these names, and all that they depend on, each once.
  std::vector<const Record*> closure_of(Strings names) const;
  BuildSettings build_settings(const Record& record) const;
  /// The version of a package or capability: `python`, `torch`, `cuda`.
  std::optional<Version> version_of(std::string_view name) const;
  /// What to check out for this environment, and the flags that its scripts then need.
  std::string revision_of(const Checkout& checkout) const;
  Strings flags_for(const Checkout& checkout) const;
};

Lock parse_lock(std::string_view text, const Path& origin);
Lock read_lock(const Path& path);
/// The same lock always gives the same text.
std::string format_lock(const Lock& lock);

}  // namespace envctl
