// The lists that a clone holds, for a `create` that names none.
#pragma once

#include "interop/package_lists.hpp"

namespace envctl {

/// The names of the files in a folder that list packages, and "." if it is a package itself.
Strings lists_in(const Path& folder);

/// What a project's README.md or install script tells its users to install.
class SetupNotes {
 public:
  explicit SetupNotes(const Path& folder);

  /// Whether a `pip install` line with no source of its own names it.
  bool installs(const std::string& package) const;
  bool names(const std::string& file) const { return contains(text_, file); }
  /// From a `NAME==VERSION` anywhere.
  std::optional<Version> version_of(const std::string& package) const;

 private:
  std::string text_;
};

/// Those to follow, with `.python-version`; or the programs that have lists of their own. Throws if
/// they disagree.
Strings choose_lists(const Path& folder, const Strings& programs, const PyprojectParts& parts,
                     const ListContext& context);

/// Whether a script has its requirements in a comment (PEP 723).
bool has_inline_list(const Path& program);

}  // namespace envctl
