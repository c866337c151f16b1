#pragma once

#include <cstddef>

namespace envctl::store {

/// `XXH3_64bits_update`, compiled for AVX2. The library itself is built for the oldest x86-64.
void update_hash_with_avx2(void* state, const char* bytes, size_t size);

}  // namespace envctl::store
