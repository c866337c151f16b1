// Finds the project and the environment that a command is about.
#pragma once

#include <optional>

#include "base/path.hpp"
#include "cli/command.hpp"
#include "env/prefix.hpp"

namespace envctl::cli {

/// `--project`: no other is looked for. Paths on the command line stay relative to where it runs.
void choose_project(const Path& folder);

/// That folder, else the current one.
Path folder_of_command();

/// The chosen folder, or the nearest from the current one upwards, if it holds envctl.toml.
std::optional<Path> find_project();

/// `--env`, else ENVCTL_ENV, as an `environment_name`.
std::string chosen_environment(const Arguments& arguments);

/// `--prefix`, else the chosen environment's place in the nearest project, as an absolute path. It
/// need not exist. Throws if there is neither.
Path locate_prefix(const Arguments& arguments);

/// That prefix's live generation, or the one that `--generation` names.
env::Generation locate_generation(const Arguments& arguments);
/// The same, for a command that runs its programs. Throws if it is for the other architecture.
env::Generation locate_runnable_generation(const Arguments& arguments);

}  // namespace envctl::cli
