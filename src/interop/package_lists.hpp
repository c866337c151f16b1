// The files that `-r` names.
#pragma once

#include "base/reporter.hpp"
#include "interop/package_list.hpp"

namespace envctl {

/// What lists are read for.
struct ListContext {
  const Manifest& manifest;
  bool can_ask_conda = false;
  Reporter& reporter;
};

/// Reads each by the kind that its name shows. `parts` are taken from the pyproject.toml among
/// them, or else from the one in the current directory.
PackageList read_package_lists(const Strings& named, const PyprojectParts& parts,
                               const ListContext& context);

}  // namespace envctl
