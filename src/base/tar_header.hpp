// Tar headers in GNU's dialect, which GNU tar, BusyBox, libarchive and Python all read. They hold
// no owner and no real date, so equal files give equal bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace envctl::tar {

inline constexpr uint64_t kBlock = 512;

/// The size rounded up to whole blocks.
inline uint64_t padded(uint64_t size) {
  return (size + kBlock - 1) / kBlock * kBlock;
}

enum class Type : char { file = '0', hard_link = '1', symlink = '2', directory = '5' };

/// All that comes before a member's bytes. `target` is empty unless it is a link.
std::string header(Type type, std::string_view path, uint64_t mode, uint64_t size,
                   std::string_view target);
/// The length of that header.
uint64_t header_size(std::string_view path, std::string_view target);

}  // namespace envctl::tar
