// What the commands that change a project share.
#pragma once

#include <vector>

#include "cli/command.hpp"
#include "sync/sync.hpp"

namespace envctl::cli {

/// No option, but what a command adds to its arguments if it leaves the packages as they are.
inline constexpr const char* kKeepsPackages = "keeps packages";

Option srun_option();
/// `--env`, `--prefix`, `--offline`, `--no-bytecode`, the trial's two, `--srun`, `--dry-run` and
/// `--json`.
std::vector<Option> sync_options();

/// The project in `folder`, with the environment and the options that the arguments name.
sync::Workspace workspace_at(const Path& folder, const Arguments& arguments, Console& console);

/// The nearest project. Throws if there is none.
sync::Workspace project_workspace(const Arguments& arguments, Console& console);
/// The same for commands that can do with `--prefix` alone, or with the store alone.
sync::Workspace any_workspace(const Arguments& arguments, Console& console);

/// `-r`, `--group`, `--extra`, `-e`, `--python`, `--override` and `--exclude-newer`.
std::vector<Option> package_options();
/// Adds the operands and what those options name to the project.
int add_and_report(const sync::Workspace& workspace, sync::Job job, const Arguments& arguments,
                   Console& console);

/// Runs the workflow and tells the user what came of it.
int sync_and_report(const sync::Workspace& workspace, sync::Job job, const Arguments& arguments,
                    Console& console);

}  // namespace envctl::cli
