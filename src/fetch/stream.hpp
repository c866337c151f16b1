// Bytes are pulled through a chain of streams: network or file, hash, decompressor, archive. Each
// lends a view of its own buffer, so a byte is copied only where it changes.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "base/fd.hpp"

namespace envctl::fetch {

/// Large enough to make system calls rare, small enough to stay in the CPU's cache.
inline constexpr size_t kChunkBytes = 256 << 10;

class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// The next bytes, valid until the next call. Empty at the end, and ever after.
  virtual std::string_view next() = 0;
  /// The whole length, if it is known in advance; else 0.
  virtual uint64_t size() const { return 0; }

  void drain() {
    while (!next().empty()) {
    }
  }
};

/// A regular file, or a part of it. It is read rather than mapped, to keep the process small.
class FileStream final : public Stream {
 public:
  explicit FileStream(Path path);

  /// Continues with the bytes from `begin` up to `end`.
  void select(uint64_t begin, uint64_t end);
  std::string_view next() override;
  uint64_t size() const override { return size_; }

 private:
  Path path_;
  Fd fd_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  uint64_t end_ = std::numeric_limits<uint64_t>::max();
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kChunkBytes);
};

/// Writes a whole stream to a file, which appears by rename once the stream has ended well.
void save(Stream& bytes, const Path& destination);

}  // namespace envctl::fetch
