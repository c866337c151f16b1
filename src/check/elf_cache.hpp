#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/fd.hpp"
#include "elf/object.hpp"

namespace envctl::check {

/// A file that the loader might open. All the names of one inode give the same Library.
struct Library {
  std::optional<MappedFile> mapping;
  /// Unset if the file is damaged; `damage` then says how.
  std::optional<elf::Object> object;
  std::string damage;

  std::string_view bytes() const { return mapping ? mapping->bytes() : std::string_view(); }
  bool is_loadable() const { return object && object->kind() == elf::Kind::library; }
  bool is_foreign() const { return object && object->kind() == elf::Kind::foreign; }
  bool defines(const elf::Query& query) const { return object && object->defines(query); }
  std::string_view soname() const { return object ? object->soname() : std::string_view(); }
};

/// Opens each file once, and keeps it mapped for as long as findings may point into it.
class ElfCache {
 public:
  /// Files for any other architecture are foreign.
  explicit ElfCache(Arch arch = kHostArch) : arch_(arch) {}

  /// Null if there is nothing at `path` that this user may read.
  const Library* open(const std::string& path);
  /// Every path that was asked for, with what was there.
  const std::unordered_map<std::string, const Library*>& paths() const { return by_path_; }

 private:
  const Library* read(const std::string& path);

  Arch arch_;
  std::unordered_map<std::string, const Library*> by_path_;
  std::map<std::pair<dev_t, ino_t>, Library> by_inode_;
};

}  // namespace envctl::check
