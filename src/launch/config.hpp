// The loader config: all that the launcher knows of its generation.
//
// One fact a line, as a key and its fields with tabs between them. Paths are relative to the
// generation, unless they belong to the host. A generation is only ever read by the launchers that
// were written with it, and by `check`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launch/words.hpp"

namespace envctl::launch {

struct Setting {
  std::string name;
  /// May hold `{prefix}` (the generation), `{cache}` (its JIT cache on this node) and `{driver}`
  /// (a folder with this node's libcuda). The setting is left out where one of those is lacking.
  std::string value;
  /// Whether it replaces a value that the user has set.
  bool forced = false;

  bool operator==(const Setting&) const = default;
};

/// What one launcher file starts.
struct Program {
  enum class Kind {
    native,  ///< `target` is an ELF program.
    python,  ///< `target` is the Python interpreter.
    script,  ///< `target` is a script for `interpreter`.
    link,    ///< `target` is a launcher in another folder, whose home the program needs.
  };

  std::string name;  ///< The launcher's own path.
  Kind kind = Kind::native;
  std::string target;
  std::string interpreter;  ///< A launcher, a program of the host, or a name to find on PATH.
  std::string option;       ///< Words for the interpreter, as on a `#!` line.
  std::vector<Setting> settings;

  bool operator==(const Program&) const = default;
};

struct Config {
  std::string lock_digest;  ///< Keys the JIT caches.
  Words library_folders;
  /// Libraries that are not where their package had them, so that their RPATH leads nowhere.
  Words moved_libraries;
  Words preload;
  Words program_folders;  ///< For PATH.
  std::vector<Setting> settings;
  /// The project's own, each after those that it uses; see project_variables.hpp.
  std::vector<Setting> variables;
  std::vector<Program> programs;

  bool uses_gpu = false;
  std::string least_driver;
  /// A newer user-mode driver in the generation (`cuda-compat`), and the branches that accept it.
  std::string compat_folder;
  Words compat_branches;

  std::string least_glibc;
  /// The private glibc, if there is one.
  std::string glibc_folder;
  std::string glibc_version;

  const Program* find_program(std::string_view name) const;
  bool operator==(const Config&) const = default;
};

/// A config, or why there is none.
struct ParsedConfig {
  Config config;
  std::string error;
};

ParsedConfig parse_config(std::string_view text);
/// Reads the config of the generation in `root`; the error names the file.
ParsedConfig read_config(const std::string& root);
std::string format_config(const Config& config);

}  // namespace envctl::launch
