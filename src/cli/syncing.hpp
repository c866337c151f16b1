// What the commands that change a project share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "ops/sync.hpp"

namespace envctl::cli {

/// `--prefix`, `--offline`, `--no-bytecode`, `--dry-run` and `--json`.
std::vector<Option> sync_options();

/// The project in `folder`, with the environment and the options that the arguments name.
ops::Workspace workspace_at(const Path& folder, const Arguments& arguments, Console& console);

/// Runs the workflow and tells the user what came of it.
int sync_and_report(const ops::Workspace& workspace, ops::SyncRequest request,
                    const Arguments& arguments, Console& console);

}  // namespace envctl::cli
