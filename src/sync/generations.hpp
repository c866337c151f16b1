// Going back to an earlier generation.
#pragma once

#include <optional>
#include <string>

#include "env/prefix.hpp"
#include "sync/workspace.hpp"

namespace envctl::sync {

/// Notes in a draft which generation it is to follow.
void record_parent(const env::Generation& draft, const env::Generation& parent);
/// The generation that was live when this one was made, or else the next older that is still there.
std::optional<env::Generation> parent_of(const env::Prefix& prefix,
                                         const env::Generation& generation);

struct Rollback {
  env::Generation from;
  env::Generation to;
};

/// Makes the named generation live, or the live one's parent. The project file and the lock go with
/// it, unless the prefix is not this project's.
Rollback roll_back(const Workspace& workspace, const std::optional<std::string>& name);

/// Notes which project a generation is made for, and tells whether it was made for this one.
void record_project(const Workspace& workspace, const env::Generation& draft);
bool belongs_to_project(const Workspace& workspace, const env::Generation& generation);

}  // namespace envctl::sync
