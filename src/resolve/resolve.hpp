// From a project to a lock. libsolv chooses the stack from facts about binaries; providers bring
// whatever the manifest lacks; and libsolv then checks the whole. docs/resolution.md has an
// outline.
#pragma once

#include <optional>

#include "project/project.hpp"
#include "resolve/providers.hpp"
#include "solve/solve.hpp"

namespace envctl::resolve {

/// Which locked choices may be given up for newer ones even though they would still do.
struct Refresh {
  /// Every package, and the probed target too.
  bool everything = false;
  Strings names;

  bool any() const { return everything || !names.empty(); }
  bool covers(const Record& locked) const;
};

/// The ordinary packages whose release in the manifest cannot be had at this site.
struct Shortage {
  Strings names;
  /// Other releases of them that are at hand with no index.
  std::vector<Record> substitutes;
};

/// What guides one resolution from outside its project: another tool's lock, an adopted
/// environment, or the project's other environments. None of it is kept in the lock.
struct Steering {
  /// These go before the previous lock's versions, but for those that it holds.
  Preferences preferred;
  Shortage shortage;
};

struct Input {
  const Manifest& manifest;
  const Project& project;
  Target target;
  /// The interpreter of the installation to build on, or empty.
  Path base;
  /// A base's Python and packages, and the host's compilers.
  std::vector<Record> host_records;
  bool use_conda = true;
  /// No index may be asked.
  bool offline = false;
  /// The lock to change as little as possible, or null.
  const Lock* previous = nullptr;
  Refresh refresh;
  Repairs repairs;
  Steering steering;
};

/// It is a conflict to move a held package (see manifests/stack.toml) that was not asked to move:
/// by a new requirement that gives it a version, by `refresh.names`, or by a new profile, target or
/// base.
Answer<solve::Solution> resolve(const Input& input, Providers& providers);

/// Whether the lock has a package at another version than is preferred for its Python.
bool departs_from(const Lock& lock, const Preferences& preferred);

/// Python's and each Python package's.
Preferences versions_in(const Lock& lock);

/// The indexes with every member of torch's family tied to the index that torch is tied to.
Indexes with_family(Indexes indexes, const StackNames& names);

}  // namespace envctl::resolve
