// The manifest only prefers its releases of ordinary packages, and a site may have others.
#pragma once

#include "build/context.hpp"
#include "resolve/resolve.hpp"

namespace envctl::providers {

/// Those of the lock that neither the store, the mirror nor an index has, and the mirror's wheels
/// of the same names.
resolve::Shortage find_shortage(const Lock& lock, const Manifest& manifest,
                                const build::Context& context);

}  // namespace envctl::providers
