// The headers of a zip, Zip64's included.
#pragma once

#include "store/zip.hpp"

namespace envctl::store {

inline constexpr std::string_view kZipLocalMark = "PK\3\4";
inline constexpr std::string_view kZipDescriptorMark = "PK\7\b";

struct LocalHeader {
  ZipMember member;
  /// The sizes and CRC follow the data, in a descriptor.
  bool deferred = false;
  bool zip64 = false;
};

LocalHeader read_local_header(Reader& reader);
/// Reads from the directory's first byte to the end of the archive. The result is ordered by
/// offset.
std::vector<ZipMember> read_zip_directory(Reader& reader);
/// Where the directory starts, by the records at the end of the file.
uint64_t find_zip_directory(fetch::FileStream& file);

}  // namespace envctl::store
