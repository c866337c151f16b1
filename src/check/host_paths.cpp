#include "check/host_paths.hpp"

#include "base/files.hpp"
#include "elf/bytes.hpp"

namespace envctl::check {
namespace {

// Before glibc 2.32, ldconfig put a table in the old format ahead of the new one.
constexpr std::string_view kOldCacheMagic = "ld.so-1.7.0";
constexpr std::string_view kCacheMagic = "glibc-ld.so.cache1.1";
constexpr size_t kCacheHeaderSize = 48;
constexpr int32_t kX8664Libc6 = 0x0303;

struct CacheEntry {
  int32_t flags;
  uint32_t name;
  uint32_t path;
  uint32_t least_kernel;
  uint64_t hardware;
};

}  // namespace

std::map<std::string, std::string, std::less<>> parse_loader_cache(std::string_view bytes) {
  if (bytes.starts_with(kOldCacheMagic)) {
    const uint64_t old_size = 16 + uint64_t{elf::Table<uint32_t>(bytes)[3]} * 12;
    bytes.remove_prefix(std::min<uint64_t>((old_size + 7) / 8 * 8, bytes.size()));
  }
  if (!bytes.starts_with(kCacheMagic) || bytes.size() < kCacheHeaderSize) return {};
  const size_t count = elf::Table<uint32_t>(bytes)[kCacheMagic.size() / 4];
  const elf::Table<CacheEntry> entries(bytes.substr(kCacheHeaderSize));
  if (count > entries.size()) return {};
  const auto text = [&](uint32_t offset) {
    const std::string_view rest = bytes.substr(std::min<size_t>(offset, bytes.size()), PATH_MAX);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  std::map<std::string, std::string, std::less<>> paths;
  for (size_t index = 0; index < count; ++index) {
    // A build for newer CPUs has the same symbols as the plain one, which every node can use.
    const CacheEntry entry = entries[index];
    if (entry.flags == kX8664Libc6 && entry.hardware == 0)
      paths.emplace(text(entry.name), text(entry.path));
  }
  return paths;
}

HostPaths HostPaths::read() {
  HostPaths host{.cache = parse_loader_cache(read_file_if_exists(kHostCacheFile).value_or(""))};
  // The folders are compiled into the loader: Debian's family has these, and others lib64.
  if (is_file("/lib/x86_64-linux-gnu/libc.so.6")) {
    host.lib = "lib/x86_64-linux-gnu";
    host.default_folders = {"/" + host.lib, "/usr/" + host.lib, "/lib", "/usr/lib"};
  } else {
    host.lib = "lib64";
    host.default_folders = {"/lib64", "/usr/lib64"};
  }
  const std::string preloads = read_file_if_exists("/etc/ld.so.preload").value_or("");
  for (const std::string_view line : split_lines(preloads)) {
    const std::string names = replace_all(split_once(line, "#").first, ":", " ");
    for (const std::string_view name : split_words(names)) host.preloads.emplace_back(name);
  }
  return host;
}

}  // namespace envctl::check
