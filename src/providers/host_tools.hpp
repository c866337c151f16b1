// The host's compilers as records, for where conda-forge's cannot be had or do not exist.
#pragma once

#include <vector>

#include "manifest/manifest.hpp"

namespace envctl::providers {

/// The `g++` and `make` on PATH, and each CUDA toolkit in a usual place. The solver may take them
/// or leave them.
std::vector<Record> host_tools(const Manifest& manifest);

/// The CUDA toolkit in this folder. Throws if there is none that envctl knows.
Record site_toolkit(const Path& home, const Manifest& manifest);

}  // namespace envctl::providers
