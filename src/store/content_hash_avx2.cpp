// Include nothing else here: the linker could choose this file's AVX2 copy of an inline function.
#include "store/content_hash_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace envctl::store {

void update_hash_with_avx2(void* state, const char* bytes, size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

}  // namespace envctl::store
