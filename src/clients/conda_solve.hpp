// The site's conda client says which builds of conda-forge go together. Its answer is used rather
// than each package's own index.json: conda-forge corrects dependencies after release, and only
// its index has the corrections.
#pragma once

#include <optional>
#include <vector>

#include "base/path.hpp"
#include "manifest/record.hpp"
#include "spec/conflict.hpp"

namespace envctl::clients {

/// The node to solve for. By default, any.
struct CondaPlatform {
  Arch arch = Arch::x86_64;
  /// Empty for a node with no GPU.
  std::optional<std::string> cuda;
  std::optional<std::string> glibc;
};

/// These packages and all that they need, with nothing fetched. `scratch` is an empty directory.
Answer<std::vector<Record>> solve_on_conda(const std::vector<Requirement>& wanted,
                                           const CondaPlatform& platform, const Path& scratch);

}  // namespace envctl::clients
