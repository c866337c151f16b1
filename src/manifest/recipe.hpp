// How a source becomes something installable; docs/recipes.md describes the keys.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/toml.hpp"

namespace envctl {

/// Paths are relative to the top of the source. The default is one PEP 517 build there.
struct Recipe {
  /// An exact replacement. The build fails if no file that matches the glob holds `from`.
  struct Patch {
    std::string files;
    std::string from;
    std::string to;
    /// The build works without it, so it may find nothing to replace.
    bool optional = false;

    bool operator==(const Patch&) const = default;
  };

  struct Step {
    enum class Kind { wheel, make, cmake, command };

    Kind kind = Kind::wheel;
    std::string folder;
    Strings arguments;
    /// PEP 517 config settings.
    StringMap settings;
    StringMap variables;

    bool operator==(const Step&) const = default;
  };

  /// Puts what matches the glob `from` in the folder `to` of the environment.
  struct Install {
    std::string from;
    std::string to;

    bool operator==(const Install&) const = default;
  };

  /// Where the package's makers publish wheels. Both may hold placeholders for the lock's versions.
  struct Prebuilt {
    std::string url;
    /// The file names to look for there, best first.
    Strings files;

    bool operator==(const Prebuilt&) const = default;
  };

  /// For the estimate of a dry run.
  struct Cost {
    uint64_t files = 0;
    /// With one job, for one GPU architecture.
    uint64_t minutes = 0;

    bool operator==(const Cost&) const = default;
  };

  /// Globs for submodules that the build does not need.
  Strings skip_submodules;
  /// What only the build needs; the lock holds it as `build_only`.
  Strings requirements;
  /// Packages of the lock, by name, whose exact files shape the result, beyond the toolchain and
  /// the libraries that it depends on.
  Strings inputs;
  /// Dependencies that the build does not use, and so does not wait for.
  Strings run_only;
  /// The `Cargo.toml` files whose crates are fetched before the build.
  Strings crates;
  /// What one compiler job may need, in GB; 0 for the default.
  uint64_t job_memory = 0;
  StringMap variables;
  std::vector<Patch> patches;
  std::vector<Step> steps;
  std::vector<Install> installs;
  /// The build fails unless it yields these importable modules and these sonames.
  Strings modules;
  Strings libraries;
  Prebuilt prebuilt;
  Cost cost;

  /// Every text that may hold placeholders.
  Strings templates() const;
  bool operator==(const Recipe&) const = default;
};

/// What a project says of one package's build, as `[build.NAME]`.
struct BuildSettings {
  /// These win over the recipe's.
  StringMap variables;
  /// False accepts a build with no GPU code, from a source that has some.
  bool cuda = true;

  /// One line for each setting, as in "MAX_JOBS=4".
  Strings lines() const;
};

/// By package.
using BuildSettingsMap = std::map<std::string, BuildSettings>;

/// The `build` table of a project file or a lock.
BuildSettingsMap read_build_settings(const Toml& file);
void write_build_settings(TomlWriter& out, const BuildSettingsMap& settings);

/// Replaces each `{name}` of a `Recipe::Prebuilt` pattern.
std::string fill_pattern(std::string_view pattern,
                         const std::function<std::string(std::string_view)>& value_of);

/// Replaces each `{placeholder}` by what `value_of` gives for its name. Other braces, as in code or
/// in `${VARIABLE}`, stay.
std::string fill_placeholders(std::string_view text,
                              const std::function<std::string(std::string_view)>& value_of);

Recipe read_recipe(const Toml& table);
/// Writes the table `name`.
void write_recipe(TomlWriter& out, std::string_view name, const Recipe& recipe);

}  // namespace envctl
