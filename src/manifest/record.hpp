// A record is one exact file, or one recipe, with all that the solver and the installer need to
// know of it. Manifests and locks hold the same records, so a lock stands on its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/arch.hpp"
#include "manifest/layout.hpp"
#include "manifest/recipe.hpp"
#include "spec/cuda.hpp"
#include "spec/requirement.hpp"

namespace envctl {

/// A wheel, or an sdist with a recipe.
struct PypiFile {};

/// A `.conda` or `.tar.bz2` package.
struct CondaFile {};

/// A repository, with a recipe.
struct GitTree {
  std::string url;
  std::string revision;  ///< The tag, branch or commit asked for.
  std::string commit;    ///< What `revision` meant when it was locked.
  StringMap submodules;  ///< Commits by path.
};

/// A wheel, an sdist or a source folder. A file may also be named by its URL.
struct LocalPath {
  std::string path;  ///< As the project file has it.
  bool editable = false;
};

/// Already on the host (`--base`); nothing is installed.
struct OnHost {
  std::string program;  ///< Empty for Python and its packages.
};

/// No file: only dependencies and a layout.
struct Bundle {};

using Origin = std::variant<PypiFile, CondaFile, GitTree, LocalPath, OnHost, Bundle>;

/// The kind of an Origin, in the same order.
enum class Source { pypi, conda_forge, git, path, base, group };

/// "pypi", "conda-forge" and so on: the name in locks, in JSON and in a mirror's folders.
std::string_view source_name(Source source);

/// How far a recipe or a profile has been proved.
enum class Evidence { solved, built, ran_on_gpu };

std::string_view evidence_name(Evidence evidence);
std::optional<Evidence> read_evidence(const Toml& table);

/// A name that a record answers to, written `NAME VERSION`. An environment has one provider of
/// each.
struct Capability {
  std::string name;
  Version version;

  static Capability parse(std::string_view text);
  std::string str() const;
};

struct Dependency {
  Requirement requirement;
  /// Quoted in conflicts; empty where the package's own metadata is the reason.
  std::string reason;
  /// The versions of its owner that have it too, where a rule says so. Known only while resolving.
  std::optional<Specifier> scope;
};

/// The dependencies under `key`: each a spec, or `{ spec, reason }`.
std::vector<Dependency> read_dependencies(const Toml& table, std::string_view key);
/// The reverse, for `TomlWriter::list`.
Strings dependency_items(const std::vector<Dependency>& dependencies);

/// A wheel from a package's makers, which takes the place of a build.
struct PrebuiltWheel {
  std::string url;  ///< Of its directory.
  std::string file;
  std::string sha256;

  bool operator==(const PrebuiltWheel&) const = default;
};

struct Record {
  std::string name;  ///< Normalized for Python distributions; as it is for conda packages.
  Version version;
  std::string build;  ///< Conda's build string.
  Origin origin;
  /// What it was found or measured for; see `suits`.
  Arch arch = Arch::x86_64;

  std::string file;    ///< A bare file name; a mirror holds it as `SOURCE/FILE`.
  std::string sha256;  ///< Of the file, or of the tree for a repository or a folder.
  uint64_t size = 0;
  uint64_t installed_size = 0;  ///< Like `size` and `file_count`, 0 where not measured.
  uint64_t file_count = 0;

  /// Present while other packages build, and left out of the environment.
  bool build_only = false;
  /// Never chosen to satisfy another package: the user or the profile must name it.
  bool on_request = false;
  /// Found on demand or named by its place, rather than taken from a manifest.
  bool outside = false;

  std::vector<Dependency> depends;
  /// Ranges that hold for a package if something else brings it in.
  std::vector<Dependency> constrains;
  std::vector<Capability> provides;
  /// Packages that this one stands in for, whichever version is asked of them.
  Strings replaces;
  /// Those that its metadata declares, with or without dependencies. Known only while resolving.
  Strings extras;

  // Measured from the binaries.
  Strings sonames;
  std::optional<Version> glibc;
  std::vector<GpuCode> gpu_code;

  Layout layout;
  std::optional<Recipe> recipe;
  /// The other releases that its recipe can build. Only a manifest has this.
  std::optional<Specifier> covers;
  std::optional<PrebuiltWheel> prebuilt;
  std::optional<Evidence> evidence;
  /// Told to the user whenever the record enters an environment.
  std::string notice;

  Source source() const { return static_cast<Source>(origin.index()); }
  /// The URL, path or program of its origin; else empty.
  std::string location() const;
  bool is_editable() const {
    return source() == Source::path && std::get<LocalPath>(origin).editable;
  }
  /// Only for one from a repository.
  GitTree& git() { return std::get<GitTree>(origin); }
  const GitTree& git() const { return std::get<GitTree>(origin); }

  /// The name that requirements use for it: `torch`, or `conda::pytorch`.
  std::string key() const;
  /// "torch 2.7.0", for messages.
  std::string label() const;
  /// The version that it has under this name, its own or a capability's; else null.
  const Version* version_as(std::string_view capability) const;
  bool satisfies(const Requirement& requirement) const;
  /// Whether a manifest offers it for that architecture. A record that names none is for x86-64 if
  /// it is a conda package or a native wheel, and else for any.
  bool suits(Arch wanted) const;
  bool is_wheel() const { return file.ends_with(".whl"); }
  /// Where in its source the package lies, for a source that a requirement names; else empty.
  std::string subdirectory() const;
  /// The Python distributions that it installs. A conda package may hold none, or several.
  std::vector<Capability> distributions() const;
  /// Whether it asks for this name, other than through an extra.
  bool needs(std::string_view package) const;
};

Record read_record(const Toml& table);
/// Writes one `[[package]]`. `wheels` are the items of a manifest's key of that name.
void write_record(TomlWriter& out, const Record& record, const Strings& wheels = {});

/// True if two records describe one thing, so that the later replaces the earlier.
bool same_identity(const Record& a, const Record& b);

}  // namespace envctl
