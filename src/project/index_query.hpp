// A question to the Python indexes, as the resolver asks it and uv answers it.
#pragma once

#include "manifest/record.hpp"
#include "project/index.hpp"

namespace envctl {

/// A release whose requirements envctl knows, so that no file is fetched to learn them.
struct KnownRelease {
  std::string name;
  Version version;
  std::vector<Requirement> requirements;
  /// It is PyPI's own release. Any other is taken before what an index has.
  bool is_from_pypi = false;
};

struct IndexQuery {
  Version python;
  Arch arch = Arch::x86_64;
  /// The newest that a wheel may need.
  Version glibc;
  /// Earlier ones get their best release first.
  std::vector<Requirement> requirements;
  std::vector<Requirement> constraints;
  std::vector<Requirement> overrides;
  /// Names that something else supplies. Needs of them are left out, and no index is asked.
  Strings excluded;
  Strings wheels_only;
  std::vector<Capability> preferred;
  std::vector<KnownRelease> known;
  Indexes indexes;
  /// A day, as YYYY-MM-DD; empty for no limit.
  std::string exclude_newer;
  bool prefers_oldest = false;
  bool with_dependencies = true;
  /// List each release's files for every Python and platform, and not only those that fit.
  bool lists_all_files = false;
  /// Only the first index that has a name counts for it.
  bool stops_at_first_index = false;
};

}  // namespace envctl
