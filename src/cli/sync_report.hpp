// Tells the user what a change to a project came to.
#pragma once

#include "cli/command.hpp"
#include "sync/sync.hpp"

namespace envctl::cli {

/// One line for each package that came, went or changed.
Strings differences(const Lock& before, const Lock& after);

/// Returns the exit status.
int report_sync(const sync::Workspace& workspace, const sync::Job& job, const sync::Result& result,
                const sync::History& history, const Arguments& arguments, Console& console);

/// What `--json` prints where every attempt has failed.
void report_refusal(const Error& error, const sync::History& history, Console& console);

}  // namespace envctl::cli
