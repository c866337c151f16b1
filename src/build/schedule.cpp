#include "build/schedule.hpp"

#include <condition_variable>

#include "base/parallel.hpp"

namespace envctl::build {

void run_in_dependency_order(size_t count, const std::function<bool(size_t, size_t)>& needs,
                             const std::function<void(size_t)>& work, unsigned threads,
                             const std::stop_source& stop) {
  enum class State { waiting, running, done };
  std::vector<State> states(count, State::waiting);
  std::mutex mutex;
  std::condition_variable changed;
  std::exception_ptr failure;

  const auto first_ready = [&] {
    for (size_t i = 0; i < count; ++i) {
      bool ready = states[i] == State::waiting;
      for (size_t j = 0; ready && j < i; ++j) ready = states[j] == State::done || !needs(i, j);
      if (ready) return i;
    }
    return count;
  };
  const auto run_one = [&](size_t) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return failure || first_ready() < count; });
    if (failure) return;
    const size_t item = first_ready();
    states[item] = State::running;
    lock.unlock();
    try {
      work(item);
      lock.lock();
      states[item] = State::done;
    } catch (...) {
      lock.lock();
      if (!failure) failure = std::current_exception();
      std::stop_source(stop).request_stop();
    }
    changed.notify_all();
  };
  parallel_for(count, run_one, threads);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace envctl::build
