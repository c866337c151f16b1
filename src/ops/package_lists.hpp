// The files that `-r` names.
#pragma once

#include "model/package_list.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

/// Reads each by the kind that its name shows. `parts` are taken from the pyproject.toml among
/// them, or else from the one in the current directory.
PackageList read_package_lists(const Workspace& workspace, const Strings& named,
                               const PyprojectParts& parts, Arch arch);

bool can_ask_conda(const Workspace& workspace);

}  // namespace envctl::ops
