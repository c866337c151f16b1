// A change to one environment of a project also locks the others, so that they share versions and
// can be made later with no change to a tracked file.
#pragma once

#include "sync/live_installer.hpp"

namespace envctl::sync {

/// What is new to an environment starts from the version that another has.
Preferences versions_to_share(const Workspace& workspace, const Stored& stored);

/// For an environment's first lock, the repairs of the others that have the same programs.
Repairs repairs_to_share(const Workspace& workspace, const Stored& stored, const Project& project);

/// The new text of each other lock that the job makes stale, by its file. They prefer the versions
/// of `plan`. One that cannot be made on this machine is a warning, unless the job is to lock all.
std::map<Path, std::string> lock_other_environments(const Workspace& chosen, const Job& job,
                                                    const Stored& stored, const Plan& plan);

/// Tells the live generation of each environment that a new text of the project file asks
/// the same of it, so that `run` need not work that out each time.
void update_project_copies(const Workspace& chosen, const std::string& project_text);

/// The name of a file of the project that asks for something that the generation lacks; else empty.
std::string unapplied_file(const Workspace& workspace, const env::Generation& generation);

}  // namespace envctl::sync
