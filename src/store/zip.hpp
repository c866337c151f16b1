// A zip describes each member twice: in a local header before its data, and in the directory at the
// end. Tools that believe different halves see different files, so the two must agree.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "store/reader.hpp"

namespace envctl::store {

struct ZipMember {
  std::string name;
  uint64_t offset = 0;  ///< Of its local header.
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint32_t crc = 0;
  uint16_t method = 0;
  bool executable = false;  ///< Only the directory says.
};

/// Must read `content` to its end, which is where its size and CRC are checked.
using ZipVisitor = std::function<void(const ZipMember& member, Stream& content)>;

/// Reads a zip from front to back, as it arrives, and returns its directory. The members that are
/// visited do not yet know whether they are executable.
std::vector<ZipMember> read_zip(Stream& bytes, const ZipVisitor& visit);

/// Reads a zip's members on several threads. `beside` is one more job for them, started first.
void read_zip(const Path& file, unsigned threads, const ZipVisitor& visit,
              const std::function<void()>& beside);

}  // namespace envctl::store
