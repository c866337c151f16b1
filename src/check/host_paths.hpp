#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/arch.hpp"
#include "base/text.hpp"

namespace envctl::check {

inline constexpr const char* kHostCacheFile = "/etc/ld.so.cache";

/// Paths by name.
using LoaderCache = std::map<std::string, std::string, std::less<>>;

/// Where the host's loader looks when nothing else has answered.
struct HostPaths {
  Arch arch = kHostArch;
  /// That architecture's entries of ld.so.cache.
  LoaderCache cache;
  Strings default_folders;
  /// What `$LIB` stands for.
  std::string lib;
  /// The libraries that /etc/ld.so.preload puts in every process.
  Strings preloads;

  static HostPaths read(Arch arch = kHostArch);

  /// Whether every Linux has this library, so that it is taken on trust where this node is of
  /// another architecture and has no copy to read.
  bool assumes(std::string_view soname) const;
};

/// The entries of a cache in glibc's format; none if it is malformed, as for the loader.
LoaderCache parse_loader_cache(std::string_view bytes, Arch arch = kHostArch);

}  // namespace envctl::check
