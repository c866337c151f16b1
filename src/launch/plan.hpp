// How a program of a generation starts on this node. The launcher carries the plan out, and
// `check` reads the same plan, so the two cannot disagree.
//
//   const ParsedConfig parsed = read_config(root);
//   const Plan plan = make_plan(Start::here(root, parsed.config, Environment(environ)),
//                               parsed.config, parsed.config.find_program(kPythonLauncher));
#pragma once

#include <string>

#include "launch/config.hpp"
#include "launch/driver.hpp"
#include "launch/environment.hpp"
#include "launch/names.hpp"

namespace envctl::launch {

struct Start {
  std::string root;  ///< The generation, as an absolute path.
  Environment variables;
  /// From `scratch_folder`. If empty, planning writes nothing, sets no JIT cache, and puts the
  /// driver's own folder in the search path.
  std::string scratch;
  HostPaths host;

  /// As the launcher has it: with the project's variables set, and this node's scratch folder.
  static Start here(const std::string& root, const Config& config, Environment variables);

  /// The folder of the generation's JIT caches; empty if there is no scratch folder.
  std::string jit_cache(const Config& config) const;
};

/// Paths are absolute.
struct Plan {
  /// The real ELF file, and the dynamic loader that starts it (none for a static program).
  std::string program;
  std::string loader;
  bool private_glibc = false;
  bool mask_hwcaps = false;
  /// `--library-path`: the private glibc, the generation, the driver, the user's LD_LIBRARY_PATH.
  Words library_path;
  /// `--preload`, by bare name. The loader takes these after what remains of LD_PRELOAD.
  Words preload;
  Driver driver;
  /// The program's variables: LD_PRELOAD and PYTHONPATH are cleaned, and the settings are made.
  Environment variables;
  /// The generation's path as the variables have it; see `plain_alias`.
  std::string alias;

  /// If not empty, why the program must not start, and what to do about it.
  std::string refusal;
  std::string hint;
};

/// `program` is a native program or Python. With null, this plans for a program of the host, which
/// gets variables only.
Plan make_plan(const Start& start, const Config& config, const Program* program);

/// `path` as it is if it is absolute, else below `root`.
std::string resolve(const std::string& root, std::string_view path);

}  // namespace envctl::launch
