// What one archive may ask for. Each limit is far above the largest real package.
#pragma once

#include <cstddef>
#include <cstdint>

namespace envctl::store {

inline constexpr uint64_t kMaxEntryBytes = 64'000'000'000;
inline constexpr size_t kMaxMembers = 500'000;
inline constexpr size_t kMaxDepth = 100;
inline constexpr size_t kMaxPathBytes = 2048;
/// An archive may expand to `kFreeExpansion` plus `kMaxExpansion` times its size.
inline constexpr uint64_t kFreeExpansion = 256'000'000;
inline constexpr uint64_t kMaxExpansion = 100;

}  // namespace envctl::store
