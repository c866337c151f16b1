// From a lock to a store entry for each of its packages, building those that have a recipe.
//
//   prebuilt      a wheel in place of a build     build_environment  a generation to build in
//   source        finds the locked tree           job_server         shares cores and memory
//   inputs        orders and keys the builds      object_cache       lets a killed build go on
//   steps         patches, backends, make, CMake  result             makes one wheel of it all
//   kernels       refuses a silent CPU build      scrub              takes the build's paths out
//   plan          what is left, and how long      schedule           runs builds side by side
#pragma once

#include <optional>
#include <vector>

#include "build/context.hpp"
#include "project/lock.hpp"
#include "spec/wheel.hpp"

namespace envctl::build {

/// One for each package of a lock, in its order.
using Entries = std::vector<std::optional<store::Entry>>;

/// Fetches and builds what the store lacks. Sources come first, so that one out of reach fails
/// before the big downloads. Groups, a base's packages and `build_only` ones that no build needs
/// get no entry.
Entries fetch_and_build(const Lock& lock, const Context& context);

/// The same for the named packages alone. Returns the keys of their entries, and of the lock's
/// other builds that the store has.
Strings fetch_and_build_named(const Lock& lock, const Strings& names, const Context& context);

/// Asks the build backend of `record`, one of the lock's, what only it can tell.
WheelMetadata built_metadata(const Lock& lock, const Record& record, const Context& context);
Strings backends_needs(const Lock& lock, const Record& record, const Context& context);

/// Saves the lock's repositories as `folder/git/…`, its prebuilt wheels as `folder/prebuilt/…` and
/// its builds as `folder/builds/…`, fetching and building them if need be. Editable folders are
/// left out. Returns the label of a package that it left for a node of the lock's architecture to
/// build, if there is one.
std::optional<std::string> save_builds(const Lock& lock, const Path& folder,
                                       const Context& context);

}  // namespace envctl::build
