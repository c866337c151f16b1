#pragma once

#include <cstddef>
#include <functional>

#include "base/limits.hpp"

namespace envctl {

/// Calls `work(0)` … `work(count - 1)` on up to `threads` threads, the caller's among them.
/// Items start in order. The first exception stops further items and is rethrown. If the node
/// refuses more threads, those that started do all the work.
void parallel_for(size_t count, const std::function<void(size_t)>& work,
                  unsigned threads = usable_cpus());

/// The same for quick items, of which each thread takes `run` neighbours at a time.
void parallel_for_in_runs(size_t count, size_t run, const std::function<void(size_t)>& work,
                          unsigned threads = usable_cpus());

}  // namespace envctl
