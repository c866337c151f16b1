// The files that `-r` names.
#pragma once

#include "base/files.hpp"
#include "base/reporter.hpp"
#include "interop/package_list.hpp"

namespace envctl {

/// What lists are read for.
struct ListContext {
  const Manifest& manifest;
  bool can_ask_conda = false;
  Reporter& reporter;
  TextSource source = read_text;
};

/// Reads each by the kind that its name shows. `parts` are taken from the pyproject.toml among
/// them, or else from the one in the current directory. If its package `is_installed_too`, a
/// pyproject.toml need not list its dependencies.
PackageList read_package_lists(const Strings& named, const PyprojectParts& parts,
                               const ListContext& context, bool is_installed_too = false);

}  // namespace envctl
