// A generation that is not ready, or was tried for programs, keeps a note of its verdict. A later
// `create` then judges it again: this node may be able to try more, or the programs have changed.
#pragma once

#include "sync/verdict.hpp"

namespace envctl::sync {

/// `faults` are those of the generation's making.
Verdict judge_and_note(const Workspace& workspace, const Lock& lock, const Path& generation,
                       const std::string& contents, const Strings& faults);

/// Whether there is a program or a command that the generation has not been tried for as it is now.
bool has_new_work(const Workspace& workspace, const Path& generation);

/// An empty verdict, if it was ready and has no new work.
Verdict judge_again(const Workspace& workspace, const Lock& lock, const Path& generation);

}  // namespace envctl::sync
