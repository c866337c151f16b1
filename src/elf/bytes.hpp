// Bounds-checked access to bytes that came from a file. Nothing in them is trusted or aligned.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.hpp"

namespace envctl::elf {

inline bool holds(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

/// `what` names the structure in the error.
template <typename Value>
Value read_at(std::string_view bytes, uint64_t offset, std::string_view what) {
  if (!holds(bytes, offset, sizeof(Value))) throw Error("its {} is cut off", what);
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// An array of `Value` in a file. Reading past its end gives zeros, which end every ELF chain.
template <typename Value>
class Table {
 public:
  Table() = default;
  explicit Table(std::string_view bytes) : bytes_(bytes) {}

  size_t size() const { return bytes_.size() / sizeof(Value); }
  Value operator[](size_t index) const {
    Value value{};
    if (index < size()) std::memcpy(&value, bytes_.data() + index * sizeof value, sizeof value);
    return value;
  }

 private:
  std::string_view bytes_;
};

}  // namespace envctl::elf
