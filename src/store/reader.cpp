#include "store/reader.hpp"

#include <cstring>

namespace envctl::store {

Error malformed(std::string_view fault) {
  return Error("the archive is malformed: {}", fault)
      .hint("use another release of the package, or rebuild it");
}

std::string_view Reader::peek(size_t least) {
  while (chunk_.size() - used_ < least) {
    std::string rest(chunk_.substr(used_));
    chunk_ = stream_.next();
    used_ = 0;
    const bool ended = chunk_.empty();
    if (!rest.empty()) chunk_ = joined_ = std::move(rest.append(chunk_));
    if (ended) break;
  }
  return chunk_.substr(used_);
}

std::string_view Reader::take(size_t count) {
  const std::string_view bytes = peek(count).substr(0, count);
  if (bytes.size() < count) throw malformed("it is truncated");
  consume(count);
  return bytes;
}

std::string_view Reader::take_some(uint64_t most) {
  return take(std::clamp<uint64_t>(peek().size(), 1, most));
}

void Reader::put_back(std::string_view bytes) {
  position_ -= bytes.size();
  if (bytes.size() <= used_) {
    used_ -= bytes.size();
    return;
  }
  chunk_ = joined_ = std::string(bytes).append(chunk_.substr(used_));
  used_ = 0;
}

std::string_view Slice::next() {
  if (left_ == 0) return {};
  const std::string_view bytes = reader_.take_some(left_);
  left_ -= bytes.size();
  return bytes;
}

std::string_view Fields::text(uint64_t size) {
  if (size > bytes_.size()) throw malformed("a header is truncated");
  const std::string_view front = bytes_.substr(0, size);
  bytes_.remove_prefix(size);
  return front;
}

uint64_t Fields::number(size_t width) {
  uint64_t value = 0;
  std::memcpy(&value, text(width).data(), width);
  return value;
}

}  // namespace envctl::store
