// Which of the installed binaries Python opens, and what it opens before them.
#pragma once

#include <vector>

#include "check/finding.hpp"
#include "check/inventory.hpp"
#include "check/loader.hpp"
#include "manifest/libraries.hpp"

namespace envctl::check {

struct Root {
  const Binary* binary;
  Need need;
};

struct ImportStep {
  const Binary* binary;
  Visibility visibility;
};

/// The files that one import opens, in order.
using ImportSteps = std::vector<ImportStep>;

/// Whether this Python would import it as an extension module.
bool is_module(const Binary& binary, const host::Python& python);

/// What importing the first package opens.
ImportSteps first_import(const Subject& subject, const Inventory& inventory);
/// Every binary on sys.path that this Python could load, the most needed first.
std::vector<Root> all_roots(const Subject& subject, const Inventory& inventory);

}  // namespace envctl::check
