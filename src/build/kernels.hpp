#pragma once

// A build script that finds no GPU may leave its kernels out, and report success.

#include "base/reporter.hpp"
#include "build/file_tree.hpp"
#include "manifest/record.hpp"

namespace envctl::build {

/// Throws if the build scripts of `source` compile CUDA code, and `result` has neither GPU code nor
/// CUDA sources to compile at run time. True if `source` merely holds CUDA code that went unused.
bool has_unused_kernels(const Record& record, const FileTree& source, const FileTree& result);

/// A file in the `.dist-info` of such a result.
inline constexpr const char* kNoKernelsFile = "envctl-no-gpu-code";

}  // namespace envctl::build
