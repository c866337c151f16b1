// `2.1.2+cu121` and `2.1.2+cpu` are files of a maker's own index. With that index they are taken
// from it. Without, PyPI or conda-forge may have the same: 2.1.2 with CUDA 12.1, or for the CPU.
#pragma once

#include <string>
#include <vector>

#include "base/toml_edit.hpp"
#include "manifest/manifest.hpp"
#include "project/project.hpp"

namespace envctl::sync {

/// The flavour that a requirement's version names, such as "cu121"; else empty. Throws for a build
/// for another maker's GPUs.
std::string flavour_of(const Requirement& wanted);

/// Adds a list's indexes to the project. One that holds a single flavour is tied to torch and to
/// the packages that name a flavour. Returns all that the project then has.
Indexes add_indexes(TomlEditor& editor, const Project& project, Indexes listed,
                    const std::vector<Requirement>& packages, const StackNames& names);

/// Takes the flavour off each package that no index is named for, and asks for it through `cuda`
/// or the `cpu` profile instead. `flavour` is the list's own, or empty.
void replace_flavours(TomlEditor& editor, const Project& project, const Indexes& indexes,
                      std::string flavour, std::vector<Requirement>& packages);

}  // namespace envctl::sync
