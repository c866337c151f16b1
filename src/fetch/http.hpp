#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "fetch/curl.hpp"
#include "fetch/options.hpp"
#include "fetch/stream.hpp"

namespace envctl::fetch {

/// Reads files over HTTP(S). A stream hides every retry from its reader: after a cut-off or a stall
/// it resumes at the byte where it was, so no hashing or unpacking is done twice.
class HttpClient {
 public:
  explicit HttpClient(const Options& options) : stall_(options.stall), backoff_(options.backoff) {}

  /// Null if the server has no such file. `size` is 0 if unknown. The client must outlive it.
  std::unique_ptr<Stream> open(const Url& url, uint64_t size);
  /// How many streams are waiting for the network just now.
  unsigned waiting() const { return waiting_; }
  /// Makes every stream throw soon.
  void cancel() { cancelled_ = true; }

 private:
  class Download;

  std::unique_ptr<Connection> borrow();
  void give_back(std::unique_ptr<Connection> connection);

  std::chrono::milliseconds stall_;
  std::chrono::milliseconds backoff_;
  std::atomic<unsigned> waiting_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace envctl::fetch
