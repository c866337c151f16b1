// The lists that a clone holds, for a `create` that names none.
#pragma once

#include "interop/package_lists.hpp"

namespace envctl {

/// The names of the files in a folder that list packages, and "." if it is a package itself.
Strings lists_in(const Path& folder);

/// The names in a README.md's `pip install` commands, but for those with a source of their own.
Strings packages_in_readme(const Path& folder);

/// Those to follow, with `.python-version`; or the programs that have lists of their own. Throws if
/// they disagree.
Strings choose_lists(const Path& folder, const Strings& programs, const PyprojectParts& parts,
                     const ListContext& context);

/// Whether a script has its requirements in a comment (PEP 723).
bool has_inline_list(const Path& program);

}  // namespace envctl
