#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"

namespace envctl::store {

/// One member of an entry, with all that linking needs to know, so that linking opens no file.
struct Member {
  enum class Type : uint8_t { file, symlink, folder };
  enum class Content : uint8_t {
    data,
    script,   ///< Starts with `#!`.
    library,  ///< An ELF shared object for this store's architecture.
    program,  ///< Such an executable that names an interpreter, and is no library.
  };

  std::string path;  ///< Relative to the archive's root.
  Type type = Type::file;
  Content content = Content::data;
  bool executable = false;
  uint64_t size = 0;
  /// The `hash_content` of a file.
  uint64_t hash = 0;
  /// A symlink's target, a library's DT_SONAME or a script's first line.
  std::string detail;
  /// A file's modification time in nanoseconds, by which the store notices an edit.
  int64_t modified = 0;
};

/// An unpacked archive or a build's result. Its files are read-only. Symlinks and empty folders
/// exist only as members, so a store works on a file system that has no links.
struct Entry {
  std::string key;
  Path root;
  /// Ordered by path. Conda's `info/` is among them; its prefix placeholders are already replaced
  /// by `kPlaceholderPrefix`.
  std::vector<Member> members;

  /// The member with this path, or null.
  const Member* find(std::string_view path) const;
  /// The sum of its files' sizes.
  uint64_t size() const;
};

/// XXH3, 64 bits: it detects damage and tells files apart, and is no defence against forgery.
uint64_t hash_content(std::string_view bytes);
uint64_t hash_file_content(const Path& path);

/// The name of a wheel's one `.dist-info` folder. Throws if there is none, or several.
std::string dist_info_of(const Entry& wheel);

/// Stands where a conda package had its build prefix. It must never exist.
inline constexpr std::string_view kPlaceholderPrefix = "/nonexistent/envctl";

}  // namespace envctl::store
