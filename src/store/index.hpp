// An entry's folder holds `files/` and `index`. The index is binary, since every create reads those
// of all its packages. Numbers are little-endian:
//
//     "envctl index 1\n"
//     for each member:  type:1 content:1 executable:1 size:8 hash:8 modified:8
//                       length:4 path  length:4 detail
//     the `hash_content` of all that:8
#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/entry.hpp"

namespace envctl::store {

std::string format_index(std::span<const Member> members);
bool has_index_magic(std::string_view bytes);
/// Unset if it is damaged.
std::optional<std::vector<Member>> parse_index(std::string_view bytes);
/// The entry in `folder`, whose name is its key; unset if it is absent or its index is damaged.
std::optional<Entry> read_entry(const Path& folder);

inline mode_t mode_of(const Member& file) {
  return file.executable ? 0555 : 0444;
}

inline int64_t modified_time(const struct stat& status) {
  // Unsigned, so that an absurd date wraps.
  return static_cast<int64_t>(status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec);
}

}  // namespace envctl::store
