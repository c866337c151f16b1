// Variant families: builds of one file, for several releases of CUDA, torch, FFmpeg or MPI, of
// which their package opens one. Only that one has to link.
#pragma once

#include <vector>

#include "check/roots.hpp"

namespace envctl::check {

struct Family {
  /// The builds that the package may open, in the order of their paths.
  std::vector<Root> candidates;
  /// Whether a version in their names singled them out. If not, any one that links will do.
  bool selected = false;
};

/// A family that has no build for what is installed.
struct MissingVariant {
  const Binary* example;
  const VariantSelector* selector;
  std::string wanted;
  Strings offered;
};

struct Variants {
  std::vector<Family> families;
  std::vector<MissingVariant> missing;
};

/// Takes the members of families out of `roots`.
Variants extract_variants(std::vector<Root>& roots, const Subject& subject,
                          const Inventory& inventory);

/// Whether its path marks it as a build for another maker's accelerator.
bool is_foreign_variant(const Binary& binary);

}  // namespace envctl::check
