// What a build depends on within its lock, and so what its result is cached under.
#pragma once

#include <string>
#include <vector>

#include "project/lock.hpp"

namespace envctl::build {

/// Records of one lock, each once.
using Records = std::vector<const Record*>;

/// All that must be installed while a record builds, but for itself.
Records prerequisites_of(const Lock& lock, const Record& record);

/// Whether one of them is `tool`, such as "gcc" or "nvcc".
bool compiles_with(const Lock& lock, const Record& record, std::string_view tool);

/// What one compiler job of the recipe may need, in GB.
uint64_t job_memory_of(const Recipe& recipe);

/// The records with a recipe, each after those that it needs.
Records build_order(const Lock& lock);

/// The store's key for a record's result. It covers the source, the recipe, Python's minor version,
/// the toolchain, the libraries and builds that the record depends on, and as much of the target
/// as the build uses; so it stays the same when another package comes or goes.
std::string build_key(const Lock& lock, const Record& record);

}  // namespace envctl::build
