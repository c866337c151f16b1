#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "spec/version.hpp"

namespace envctl {

/// Conda packages have names of their own: `conda::tzdata` is not PyPI's `tzdata`.
inline constexpr std::string_view kCondaPrefix = "conda::";

/// Lower case, with each run of `-_.` as one `-` (PEP 503).
std::string normalize_name(std::string_view name);

/// What a user or a package asks for: a PEP 508 requirement (`torch==2.2.*`, `x[y]>=1; marker`,
/// `x @ URL`), or `conda::NAME VERSION BUILD`. Besides a Python distribution, the name can be a
/// capability that the manifest defines, such as `python`, `cuda` or `nccl`.
struct Requirement {
  std::string name;  ///< Normalized; a conda name keeps its prefix.
  Strings extras;
  Specifier versions;
  std::string build;  ///< A glob for conda's build string.
  std::string url;
  std::string marker;

  static Requirement parse(std::string_view text);

  bool is_conda() const { return name.starts_with(kCondaPrefix); }
  /// Parses back to the same requirement.
  std::string str() const;
};

/// A version to choose where it fits. Unlike a requirement, it gives way, and asks for no package.
struct Preference {
  std::string name;
  Version version;
  std::string marker;
};

using Preferences = std::vector<Preference>;

/// `git+URL@REVISION#subdirectory=PATH`, as pip writes it. The last two may be empty.
std::string git_url(std::string_view repository, std::string_view revision,
                    std::string_view subdirectory);

}  // namespace envctl
