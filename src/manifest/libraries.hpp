// What binaries do not show about how libraries are loaded; manifests/libraries.toml explains each
// field. Lists of sonames and paths are globs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "spec/requirement.hpp"
#include "spec/version.hpp"

namespace envctl {

/// Libraries that belong to the node, and that envctl never installs.
struct HostFamily {
  std::string name;
  std::string title;
  Strings sonames;
};

/// The package that a process imports before any other.
struct FirstImport {
  std::string package;
  Strings global;  ///< Opened with RTLD_GLOBAL.
  Strings modules;
  Strings libraries;
};

struct DlopenEdge {
  enum class Role { part, plugin, driver };

  Strings from;
  Role role = Role::plugin;
  Strings opens;
  std::string variable;
  std::string pattern;
  std::string otherwise;
};

struct JitCache {
  std::string title;
  std::string variable;
  std::string folder;
  std::string lock;
};

struct ApiHistory {
  std::string capability;
  std::string title;
  std::string soname;
  /// The first release with each symbol.
  std::map<std::string, Version, std::less<>> since;
};

/// Where a user without root can get a library.
struct LibrarySource {
  std::string title;
  Strings sonames;
  std::string pypi;
  std::string conda;
  /// Sites provide it as a module, and it has a C interface.
  bool from_site = false;
};

/// Another build of a package, which does without some libraries.
struct Replacement {
  std::string package;
  Strings avoids;
  std::string use;
};

/// A version in a file's name, by which a package chooses among its builds of that file.
struct VariantSelector {
  std::string title;
  Strings words;
  std::string package;
  std::string file;
  std::string key;
  bool same_major = false;
  std::vector<Requirement> exact;
  std::map<std::string, std::string> variables;
};

struct VariantRules {
  Strings words;
  Strings foreign_words;
  Strings foreign_libraries;
  std::vector<VariantSelector> selectors;
};

/// GPU libraries that a package opens by name when it first uses a GPU.
struct GpuLibraries {
  Requirement package;
  Strings opens;
};

/// A release of a package from which on it refuses modules that were compiled for earlier ones.
struct AbiBreak {
  std::string package;
  Version since;
  Strings old_texts;
  Strings new_texts;
};

/// A runtime of which a process may start only one copy.
struct UniqueRuntime {
  std::string title;
  std::string symbol;
  std::string unless;
  std::string otherwise;
};

/// A module that refuses a setting while some library is in the global scope.
struct SettingConflict {
  std::string module;
  Strings libraries;
  std::string variable;
  std::string value;
  std::string instead;
  std::string unless;
  std::string title;
};

/// A program that a package runs.
struct ToolNeed {
  std::string package;
  std::string title;
  std::string purpose;
  std::string variable;
  Strings programs;
  std::string conda;
  bool python_headers = false;
};

struct LibraryFacts {
  std::string string_abi;  ///< The soname whose exports show torch's C++ string ABI.
  Strings cuda_runtime;
  Strings stack;
  Strings selective_gpu_code;
  Strings optional_modules;
  Strings optional_libraries;
  FirstImport first;
  std::vector<HostFamily> host_families;
  std::vector<DlopenEdge> dlopen_edges;
  std::vector<JitCache> jit_caches;
  std::vector<ApiHistory> apis;
  Strings load_calls;
  VariantRules variants;
  std::vector<LibrarySource> sources;
  std::vector<Replacement> replacements;
  std::vector<GpuLibraries> gpu_libraries;
  std::vector<AbiBreak> abi_breaks;
  std::vector<UniqueRuntime> unique_runtimes;
  std::vector<SettingConflict> setting_conflicts;
  std::vector<ToolNeed> tools;

  /// The family that owns this soname, or null.
  const HostFamily* host_family_of(std::string_view soname) const;
  /// Where to get this soname, or null.
  const LibrarySource* source_of(std::string_view soname) const;
};

const LibraryFacts& library_facts();

}  // namespace envctl
