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

void parallel_for_in_runs(size_t count, size_t run, const std::function<void(size_t)>& work,
                          unsigned threads) {
  const auto do_run = [&](size_t number) {
    for (size_t i = number * run; i < std::min(count, (number + 1) * run); ++i) work(i);
  };
  parallel_for((count + run - 1) / run, do_run, threads);
}

}  // namespace envctl
