// What a Python source with no recipe needs in order to build, read without running it.
#pragma once

#include <optional>
#include <string_view>

#include "build/file_tree.hpp"
#include "manifest/recipe.hpp"
#include "spec/wheel.hpp"

namespace envctl::build {

enum class CudaUse {
  none,
  present,   ///< It has `.cu` files.
  compiled,  ///< And a build script speaks of compiling such files.
};

struct SourceInfo {
  /// Its declared build requirements, as written.
  Strings requirements;
  /// The top-level modules that `setup.py` imports, declared or not.
  Strings imports;
  /// Those of them that it cannot do without.
  Strings needed_imports;
  bool compiles = false;
  bool has_cuda = false;
  bool uses_cmake = false;
  bool uses_rust = false;
  /// The `Cargo.toml` files whose crates the source does not carry.
  Strings crates;
  /// Patches that aim the build at the target's CPU rather than this node's.
  std::vector<Recipe::Patch> patches;
  /// Its name, if a file states it.
  std::string name;
  /// Unset if only the build backend can tell.
  std::optional<WheelMetadata> metadata;
};

/// Throws if the tree is no Python project.
SourceInfo inspect_source(const FileTree& source);

CudaUse cuda_use_of(const FileTree& source);

/// Leaves the files that can change what an editable build makes: build scripts, native code, and
/// what that includes.
void keep_build_inputs(FileTree& tree);

}  // namespace envctl::build
