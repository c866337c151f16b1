// An existing installation (`--base`) as records, so that the solver works around what it holds.
#pragma once

#include <vector>

#include "host/python.hpp"
#include "manifest/manifest.hpp"
#include "project/lock.hpp"

namespace envctl::providers {

/// Python itself and each distribution, the stack's with facts measured from their binaries.
std::vector<Record> base_records(const host::Python& python, const Manifest& manifest);

/// How the lock's base now differs from what was locked, as in "torch is now 2.3.0"; else empty.
std::string base_drift(const Lock& lock);

}  // namespace envctl::providers
