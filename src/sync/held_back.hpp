// An old driver or GPU can cost the user years of releases, and no conflict would show it.
#pragma once

#include "sync/workspace.hpp"

namespace envctl::sync {

/// The newest release in a range, with the part of the stack that it needs. Nothing for a package
/// that has neither extras nor anything to do with the stack.
std::optional<Record> newest_release(const Workspace& workspace, const Requirement& wanted,
                                     const Lock& lock);

/// Gives a notice to each package that the user named, and whose newest release the target cannot
/// run. `reasons` are those of the limits that the search came to.
void note_held_back(const Workspace& workspace, const Project& project, const Target& target,
                    const Strings& reasons, const std::optional<Lock>& old, Lock& lock);

/// Whether a record has such a notice.
bool is_held_back(const Record& record);

/// Notes on the packages that would not use the target's GPUs.
Strings notes_of_cpu_builds(const Project& project, const Target& target, const Lock& lock);

}  // namespace envctl::sync
