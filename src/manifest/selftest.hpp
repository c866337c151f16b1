#pragma once

#include "base/toml.hpp"
#include "spec/cuda.hpp"
#include "spec/requirement.hpp"

namespace envctl {

/// A short Python script that proves one part of the stack; docs/selftest.md describes the keys.
struct SelfTest {
  enum class Device {
    any,  ///< Each GPU, or the CPU of a node that has none.
    gpu,
    cpu,
  };

  std::string name;
  /// It applies to an environment that has all of these.
  std::vector<Requirement> needs;
  Device device = Device::gpu;
  /// It is skipped on older GPUs.
  Gpu oldest_gpu;
  /// Its processes form one group, across nodes; otherwise each works alone.
  bool collective = false;
  /// Relative to the top of its manifest.
  std::string file;
  /// That file's text.
  std::string script;

  static SelfTest read(const Toml& table);
};

}  // namespace envctl
