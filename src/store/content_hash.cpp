#include "store/content_hash.hpp"

#include <xxhash.h>

#include <array>
#include <new>

#include "base/fd.hpp"
#include "store/content_hash_avx2.hpp"
#include "store/entry.hpp"

namespace envctl::store {

ContentHash::ContentHash()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void ContentHash::update(std::string_view bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return update_hash_with_avx2(state_.get(), bytes.data(), bytes.size());
#endif
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t ContentHash::value() const {
  return XXH3_64bits_digest(state_.get());
}

uint64_t hash_content(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t hash_file_content(const Path& path) {
  const Fd fd = open_file(path, O_RDONLY | O_NONBLOCK);
  std::array<char, 128 << 10> buffer;
  ContentHash hash;
  for (size_t count = buffer.size(); count == buffer.size();) {
    count = read_full(fd, buffer, path);
    hash.update({buffer.data(), count});
  }
  return hash.value();
}

}  // namespace envctl::store
