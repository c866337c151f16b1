#include "base/parallel.hpp"

#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace envctl {

void parallel_for(size_t count, const std::function<void(size_t)>& work, unsigned threads) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto drain = [&] {
    try {
      for (size_t index = 0; (index = next++) < count;) work(index);
    } catch (...) {
      next = count;
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };

  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min<size_t>(threads, count)) helpers.emplace_back(drain);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): see the header
  }
  drain();
  helpers.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace envctl
