// The tables in which Poetry keeps a project's packages and their sources.
#pragma once

#include "interop/package_list.hpp"

namespace envctl {

/// `poetry` is `[tool.poetry]` of the pyproject.toml in `folder`.
void read_poetry(const Toml& poetry, const Path& folder, const PyprojectParts& parts,
                 const TextSource& source, PackageList& list);

/// The dependencies of one of its groups, or null.
const Toml* poetry_group(const Toml& poetry, const std::string& name);

/// As pip writes `^1.2`, `~1.2`, `1.2.*` or `>=1 <2`. Of alternatives, the last counts.
std::string poetry_range(std::string_view text);

}  // namespace envctl
