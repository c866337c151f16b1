// `envctl manifest check`.
#pragma once

#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "project/lock.hpp"

namespace envctl::catalog {

struct Proof {
  std::string subject;  ///< "profile cpu", or a recipe's label.
  Target target;
  /// What was chosen, as in "python 3.12.9, torch 2.7.0"; empty on failure.
  std::string stack;
  std::string failure;
};

/// Solves each profile for each of its targets, and each recipe for some GPU, from the manifest
/// alone.
std::vector<Proof> prove(const Manifest& manifest);

/// The versions of those of these names that the lock has.
std::vector<Capability> stack_of(const Strings& names, const Lock& lock);

}  // namespace envctl::catalog
