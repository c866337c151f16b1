#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace envctl::store {

/// `hash_content` of bytes that come in pieces.
class ContentHash {
 public:
  ContentHash();

  void update(std::string_view bytes);
  uint64_t value() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace envctl::store
