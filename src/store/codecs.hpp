#pragma once

#include <memory>

#include "store/reader.hpp"

namespace envctl::store {

enum class Codec { gzip, bzip2, zstd };

/// What `input` decompresses to, which must outlive it. Several streams end to end count as one.
std::unique_ptr<Stream> decompress(Codec codec, Stream& input);

/// Raw deflate, as zips hold it. One serves many members in turn, since its tables are large.
class Inflater {
 public:
  Inflater();
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  void reset();
  /// The next bytes; empty once the data has ended, with `input` just past its last byte.
  std::string_view next(Reader& input);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

uint32_t update_crc(uint32_t crc, std::string_view bytes);

}  // namespace envctl::store
