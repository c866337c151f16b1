#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace envctl::check {

inline constexpr const char* kHostCacheFile = "/etc/ld.so.cache";

/// Where the host's loader looks when nothing else has answered.
struct HostPaths {
  /// The x86-64 entries of ld.so.cache: paths by name.
  std::map<std::string, std::string, std::less<>> cache;
  Strings default_folders;
  /// What `$LIB` stands for.
  std::string lib;
  /// The libraries that /etc/ld.so.preload puts in every process.
  Strings preloads;

  static HostPaths read();
};

/// The entries of a cache in glibc's format; none if it is malformed, as for the loader.
std::map<std::string, std::string, std::less<>> parse_loader_cache(std::string_view bytes);

}  // namespace envctl::check
