// Which of the installed binaries Python opens, and what it opens before them.
#pragma once

#include <vector>

#include "check/finding.hpp"
#include "check/inventory.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {

struct Root {
  const Binary* binary;
  Need need;
};

/// What importing the first package opens, in order.
struct FirstRoots {
  std::vector<const Binary*> global;
  std::vector<const Binary*> modules;
};

/// Whether this Python would import it as an extension module.
bool is_module(const Binary& binary, const host::Python& python);

FirstRoots first_roots(const Subject& subject, const Inventory& inventory);
/// Every binary on sys.path that this Python could load, the most needed first.
std::vector<Root> all_roots(const Subject& subject, const Inventory& inventory);

}  // namespace envctl::check
