// From a lock to a store entry for each of its packages, building those that have a recipe.
//
//   source   finds the locked tree        workshop  a temporary generation to build in
//   inputs   orders and keys the builds   steps     patches, backends, make and CMake
//   result   makes one wheel of it all    scrub     takes the build's paths out
#pragma once

#include <optional>
#include <vector>

#include "build/context.hpp"
#include "model/lock.hpp"
#include "model/wheel.hpp"

namespace envctl::build {

/// One for each package of a lock, in its order.
using Entries = std::vector<std::optional<store::Entry>>;

/// Fetches and builds what the store lacks. Sources come first, so that one out of reach fails
/// before the big downloads. Groups, a base's packages and `build_only` ones that no build needs
/// get no entry.
Entries supply(const Lock& lock, const Context& context);

/// Asks the build backend of `record`, one of the lock's, what only it can tell.
WheelMetadata built_metadata(const Lock& lock, const Record& record, const Context& context);

/// Saves the lock's repositories as `folder/git/…` and its builds as `folder/builds/…`, fetching
/// and building them if need be. Editable folders are left out.
void save_builds(const Lock& lock, const Path& folder, const Context& context);

}  // namespace envctl::build
