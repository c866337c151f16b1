#pragma once

// `envctl selftest`: runs the manifest's short tests in an environment, on every GPU of a node or
// of a Slurm job. selftest_runner.py does each node's part.

#include <functional>

#include "env/prefix.hpp"
#include "manifest/manifest.hpp"

namespace envctl::ops {

struct SelfTestOptions {
  /// The tests to run; all that apply, if there are none.
  Strings names;
  bool across_job = false;
  uint64_t timeout_seconds = 300;
};

struct SelfTestResult {
  enum class Status { passed, failed, skipped };

  std::string name;
  Status status = Status::passed;
  /// What was measured, why it was skipped, or the end of a failure's output.
  std::string detail;
  double seconds = 0;
};

struct SelfTestReport {
  struct Node {
    std::string name;
    std::vector<Gpu> gpus;
  };

  std::vector<Node> nodes;
  std::vector<SelfTestResult> results;
};

/// `on_result` is told of each test as it ends. Throws for a name that the manifest lacks.
SelfTestReport run_selftests(const env::Generation& generation, const Manifest& manifest,
                             const SelfTestOptions& options,
                             const std::function<void(const SelfTestResult&)>& on_result);

}  // namespace envctl::ops
