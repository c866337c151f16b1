// Who needs a package, from the lock.
#pragma once

#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "project/lock.hpp"

namespace envctl::ops {

struct Claim {
  /// From what was asked for, such as "profile cpu", down to the package that makes the claim.
  Strings chain;
  Dependency dependency;
  /// It bounds the version, and does not ask for the package.
  bool limit = false;
};

/// Every claim on one of the lock's packages, shortest chain first.
std::vector<Claim> claims_on(const Record& package, const Lock& lock, const Manifest& manifest);

/// The lock's package with this name. Throws, suggesting the nearest, if there is none.
const Record& locked_package(const Lock& lock, const std::string& typed);

}  // namespace envctl::ops
