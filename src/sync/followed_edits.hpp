// Puts what followed lists say now in the place of what they said before.
#pragma once

#include "sync/additions.hpp"

namespace envctl::sync {

/// A package that the user has changed or removed since stays so, until its line changes.
void take_lists(const Workspace& workspace, TomlEditor& editor, const FollowedLists& lists,
                Additions additions);

}  // namespace envctl::sync
