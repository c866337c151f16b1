// Which nodes an environment is solved for, when the user states some facts and this node has
// others.
#pragma once

#include <optional>

#include "manifest/manifest.hpp"
#include "project/lock.hpp"

namespace envctl::sync {

/// What is stated, then what the old lock was for, then this node.
Arch choose_arch(const Target& stated, const std::optional<Lock>& old);

/// What is stated, then the profile's GPUs, then what the old lock was for, then this node.
/// With `reprobe`, this node goes before the old lock if it has a GPU.
Target choose_target(const Target& stated, const Profile* profile, const std::optional<Lock>& old,
                     bool reprobe);

/// The lock's target less what was probed and did not matter, so that one request gives the same
/// lock on any login node.
Target target_to_record(const Lock& lock, const Target& stated);

}  // namespace envctl::sync
