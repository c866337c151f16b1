// The lists of packages that people already have: pip's requirements.txt, conda's environment.yml,
// pyproject.toml, and other tools' locks.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "manifest/manifest.hpp"
#include "project/index.hpp"

namespace envctl {

struct PackageList {
  struct Item {
    /// As it would be typed after `envctl add`: a SPEC, a path or a git URL.
    std::string text;
    /// "FILE:LINE"; empty for what was typed.
    std::string place;
    bool editable = false;
    /// The SHA-256 digests that its file may have; any, if there are none.
    Strings hashes;
    /// What its paths are relative to; empty for the current folder.
    Path folder;
    /// It is left out, with a warning, if it cannot be had. Before that, `fallback` is tried.
    bool is_optional = false;
    std::string fallback;
  };

  /// What it is read for.
  Arch arch = Arch::x86_64;
  /// The package of a pyproject.toml is installed too, so its backend may tell what it needs.
  bool is_installed_too = false;
  std::vector<Item> items;
  /// Ranges for packages that are not asked for by being listed (`-c`).
  std::vector<Item> constraints;
  std::vector<Item> overrides;
  Preferences preferences;
  /// The build that an index or a marker package stands for, such as "cu121" or "cpu".
  std::string flavour;
  /// Each named by the flavour in its address, or else by its host.
  Indexes indexes;
  StringMap variables;
  /// What cannot be honoured, and is refused without `--loosen`.
  Strings losses;
  /// What was left out or loosened, worded as warnings.
  Strings remarks;
};

/// Gives the decoded text of a file, as `read_text` does.
using TextSource = std::function<std::string(const Path&)>;

/// Whether a Python package is a part of conda or of an operating system, which `pip freeze` lists
/// too.
bool served_old_installation(const std::string& name);

/// Whether this can be a `flavour`.
bool is_flavour(std::string_view label);

/// Adds what a requirements file says, and the files that it includes. An option's value is never
/// quoted, since an index's address may hold a password.
void read_requirements(const Path& file, const TextSource& source, PackageList& list);
/// The same for one line of it, whose includes and paths are taken from `folder`.
void read_requirement_line(std::string_view line, const std::string& place, const Path& folder,
                           const TextSource& source, PackageList& list);

/// Adds what an environment.yml says. Without `has_conda`, only as far as the manifest or PyPI can
/// serve it.
void read_conda_environment(const Path& file, const TextSource& source, const Manifest& manifest,
                            bool has_conda, PackageList& list);

/// The parts of a pyproject.toml to take besides its dependencies.
struct PyprojectParts {
  Strings extras;
  Strings groups;

  bool empty() const { return extras.empty() && groups.empty(); }
};

/// Adds the packages that a pyproject.toml needs, but not its own.
void read_pyproject(const Path& file, const PyprojectParts& parts, const TextSource& source,
                    PackageList& list);

/// Adds the indexes and ranges of the uv.toml in a folder, if it has one.
void read_uv_toml(const Path& folder, const TextSource& source, PackageList& list);

/// Whether a file is named as a `uv.lock`, a `poetry.lock` or a `pylock.toml` is.
bool is_foreign_lock(const Path& file);
/// Adds its versions as preferences, its indexes, and a pylock.toml's sources and hashes. With
/// `as_items` its packages are asked for.
void read_foreign_lock(const Path& file, bool as_items, const TextSource& source,
                       const StackNames& stack, PackageList& list);

}  // namespace envctl
