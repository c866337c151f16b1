// From a package that does not work to changes that may make it work. The usual cause is a
// dependency that is newer than the package, so the usual change is to step that dependency back to
// its release from when the package was published.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "resolve/resolve.hpp"

namespace envctl::resolve {

struct Fault {
  /// The Python distribution that does not work.
  std::string package;
  /// What fails and how, as in "`import x` fails: ImportError: …".
  std::string text;
  /// The distributions that had a part in it, the likeliest culprit first. "python" may be one.
  Strings involved;
  /// A top-level module, or a soname, that is nowhere.
  std::string missing_module;
  std::string missing_library;
  /// What the user could do, if more is known of that.
  std::string fix;
  /// The package can be used in spite of it, so it is only a warning if it cannot be repaired.
  bool is_minor = false;
  bool may_be_repaired = true;
  /// Requirements that only a build or a program has shown.
  Strings undeclared;
  /// The dotted name that a module lacks.
  std::string missing_name;
  /// It is the user's program or command that fails.
  bool is_use = false;
  bool is_command = false;
  /// Each other release of `package` means gigabytes.
  bool is_costly = false;
  /// The release of `package` that the program's authors say they used.
  std::optional<Version> authors_version;

  /// Whether no search is needed for its repair.
  bool has_known_cure() const;
};

/// What indexes know of the past. Days are YYYY-MM-DD. Only releases with a wheel count.
class ReleaseHistory {
 public:
  virtual ~ReleaseHistory() = default;

  /// By name, the day of each release, where it is known.
  virtual StringMap days_of(const std::vector<Capability>& releases) = 0;
  /// The newest release in the range, by that day if one is given.
  virtual std::optional<Version> newest(const Requirement& range, const std::string& day) = 0;
  virtual std::optional<Version> oldest(const Requirement& range) = 0;
  /// As `newest`, but it may be only an sdist, or have wheels only for an older Python.
  virtual std::optional<Version> newest_of_any_kind(const Requirement& range,
                                                    const std::string& day) = 0;
  /// When the user's code was written: the likeliest day first. None if that is not known.
  virtual Strings days_of_code() = 0;
};

/// The names that a repair must not move: the user's exact pins, direct references, a base's
/// packages, and what `previous` holds.
Strings fixed_packages(const Project& project, const Lock& lock, const Lock* previous,
                       const Manifest& manifest);

/// Ways to repair the fault, the most likely first. Each is to be added to the lock's own. The
/// search ends once it has the `wanted` number.
std::vector<Repairs> propose_repairs(const Fault& fault, const Lock& lock, const Strings& fixed,
                                     const Manifest& manifest, ReleaseHistory& history,
                                     size_t wanted = SIZE_MAX);

/// The repair with a later release: about halfway from one that works to one that fails.
std::optional<Repair> advance_repair(Repair repair, const Version& works, const Version& fails,
                                     ReleaseHistory& history);

/// Other ranges for the packages that are fixed or that the user has limited, the most likely
/// first.
std::vector<Requirement> suggest_pins(const Fault& fault, Lock lock, Strings fixed,
                                      const Manifest& manifest, ReleaseHistory& history);

/// Those of a previous lock's repairs that still stand, given what is now asked.
Repairs standing_repairs(const Lock& previous, const Project& project, const Refresh& refresh);

}  // namespace envctl::resolve
