#include "check/host_paths.hpp"

#include "base/files.hpp"
#include "elf/bytes.hpp"

namespace envctl::check {
namespace {

// Before glibc 2.32, ldconfig put a table in the old format ahead of the new one.
constexpr std::string_view kOldCacheMagic = "ld.so-1.7.0";
constexpr std::string_view kCacheMagic = "glibc-ld.so.cache1.1";
constexpr size_t kCacheHeaderSize = 48;

struct CacheEntry {
  int32_t flags;
  uint32_t name;
  uint32_t path;
  uint32_t least_kernel;
  uint64_t hardware;
};

}  // namespace

LoaderCache parse_loader_cache(std::string_view bytes, Arch arch) {
  const int32_t wanted_flags = arch == Arch::x86_64 ? 0x0303 : 0x0a03;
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
  LoaderCache paths;
  for (size_t index = 0; index < count; ++index) {
    // A build for newer CPUs has the same symbols as the plain one, which every node can use.
    const CacheEntry entry = entries[index];
    if (entry.flags == wanted_flags && entry.hardware == 0)
      paths.emplace(text(entry.name), text(entry.path));
  }
  return paths;
}

HostPaths HostPaths::read(Arch arch) {
  HostPaths host{
      .arch = arch,
      .cache = parse_loader_cache(read_file_if_exists(kHostCacheFile).value_or(""), arch)};
  // The folders are compiled into the loader: Debian's family has these, and others lib64.
  host.lib = fmt::format("lib/{}-linux-gnu", names_of(arch).machine);
  if (is_file("/" + host.lib + "/libc.so.6")) {
    host.default_folders = {"/" + host.lib, "/usr/" + host.lib, "/lib", "/usr/lib"};
  } else {
    host.lib = "lib64";
    host.default_folders = {"/lib64", "/usr/lib64"};
  }
  if (arch != kHostArch) return host;
  const std::string preloads = read_file_if_exists("/etc/ld.so.preload").value_or("");
  for (const std::string_view line : split_lines(preloads)) {
    const std::string names = replace_all(split_once(line, "#").first, ":", " ");
    for (const std::string_view name : split_words(names)) host.preloads.emplace_back(name);
  }
  return host;
}

bool HostPaths::assumes(std::string_view soname) const {
  static const Strings kEverywhere{
      "ld-linux-*",    "/lib*/ld-linux-*", "libanl.so.1",     "libc.so.6",
      "libcrypt.so.1", "libdl.so.2",       "libgcc_s.so.1",   "libm.so.6",
      "libmvec.so.1",  "libnsl.so.1",      "libpthread.so.0", "libresolv.so.2",
      "librt.so.1",    "libstdc++.so.6",   "libutil.so.1",    "libz.so.1"};
  return arch != kHostArch && glob_match_any(kEverywhere, soname);
}

}  // namespace envctl::check
