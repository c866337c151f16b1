// A list was written for another machine, and some of it can be done without.
#pragma once

#include "sync/attempt.hpp"

namespace envctl::sync {

/// Takes out of `next` what of a list made this round fail. False if nothing of a list did, or only
/// what needs `may_loosen`.
bool concede(Attempt& next, const Round& failed, bool may_loosen);

}  // namespace envctl::sync
