#pragma once

#include <atomic>

#include "base/parallel.hpp"

namespace envctl::cluster {

/// Calls `work(tools, 0)` … `work(tools, count - 1)` in order of starting, on as many threads as
/// there are cores and `budget` allows. Each thread has its own `Tools`, made from `frame_size`.
template <typename Tools, typename Work>
void for_each_frame(size_t count, uint64_t frame_size, uint64_t budget, Work&& work) {
  const uint64_t each = 2 * frame_size;
  const auto threads =
      std::min<uint64_t>({usable_jobs(each), std::max<uint64_t>(budget / each, 1), count});
  std::atomic<size_t> next = 0;
  const auto serve = [&](size_t) {
    try {
      Tools tools(frame_size);
      for (size_t frame = next++; frame < count; frame = next++) work(tools, frame);
    } catch (...) {
      next = count;
      throw;
    }
  };
  parallel_for(threads, serve, static_cast<unsigned>(threads));
}

}  // namespace envctl::cluster
