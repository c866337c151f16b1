// What binaries do not show about how libraries are loaded; manifests/libraries.toml explains each
// field. Lists of sonames and paths are globs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "model/version.hpp"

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

  /// The family that owns this soname, or null.
  const HostFamily* host_family_of(std::string_view soname) const;
};

const LibraryFacts& library_facts();

}  // namespace envctl
