// What the driver's history comes to, and what the user is told of it.
#pragma once

#include "sync/driver.hpp"
#include "sync/live_installer.hpp"

namespace envctl::sync {

/// The round to make live. Throws the refusal if there is none.
const Round& choose_round(const Workspace& workspace, const History& history, const Rules& rules,
                          const LiveInstaller& installer);

/// Says what was held back or added, and what still does not work.
void report_round(const History& history, const Round& chosen, Reporter& reporter);
/// Tells whether there were any.
bool warn_of_lost_repairs(const Lock& before, const Lock& after, Reporter& reporter);
void report_verdict(const Verdict& verdict, Reporter& reporter);

/// The lock of the last command in this project that ended in an environment that did not work.
std::optional<Lock> last_failed_lock(const Workspace& workspace);
void forget_failed_lock(const Workspace& workspace);

}  // namespace envctl::sync
