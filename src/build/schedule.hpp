#pragma once

#include <functional>
#include <stop_token>

namespace envctl::build {

/// Calls `work(0)` … `work(count - 1)` on up to `threads` threads. Item `i` starts once every
/// earlier `j` with `needs(i, j)` has ended. The first exception is rethrown, after `stop` has been
/// asked to end the items under way.
void run_in_dependency_order(size_t count, const std::function<bool(size_t, size_t)>& needs,
                             const std::function<void(size_t)>& work, unsigned threads,
                             const std::stop_source& stop);

}  // namespace envctl::build
