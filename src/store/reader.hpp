#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "fetch/stream.hpp"

namespace envctl::store {

using fetch::Stream;

/// "the archive is malformed: …".
Error malformed(std::string_view fault);

/// Reads a stream in the amounts that a format asks for. A view lasts until the next call.
class Reader {
 public:
  explicit Reader(Stream& stream, uint64_t position = 0) : stream_(stream), position_(position) {}

  /// What is at hand, without consuming it: `least` bytes or more, unless the stream ends first.
  std::string_view peek(size_t least = 1);
  bool is_at(std::string_view mark) { return peek(mark.size()).starts_with(mark); }
  /// Consumes bytes that `peek` has shown.
  void consume(size_t count) {
    used_ += count;
    position_ += count;
  }
  /// Exactly `count` bytes; throws if the stream ends first.
  std::string_view take(size_t count);
  /// From one to `most` bytes; throws if the stream has ended.
  std::string_view take_some(uint64_t most);
  /// Takes back the last bytes that were consumed.
  void put_back(std::string_view bytes);
  uint64_t position() const { return position_; }

 private:
  Stream& stream_;
  std::string_view chunk_;
  size_t used_ = 0;
  std::string joined_;  ///< Holds `chunk_` when something spans two of the stream's chunks.
  uint64_t position_;
};

/// The next `size` bytes of a reader.
class Slice final : public Stream {
 public:
  Slice(Reader& reader, uint64_t size) : reader_(reader), size_(size), left_(size) {}

  std::string_view next() override;
  uint64_t size() const override { return size_; }

 private:
  Reader& reader_;
  uint64_t size_;
  uint64_t left_;
};

/// Takes little-endian numbers and strings off the front of some bytes; throws past their end.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : bytes_(bytes) {}

  std::string_view text(uint64_t size);
  uint64_t number(size_t width);
  size_t left() const { return bytes_.size(); }

 private:
  std::string_view bytes_;
};

}  // namespace envctl::store
