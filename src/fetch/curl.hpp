// libcurl, fenced in. It is loaded on first use: with the libraries behind it, it takes longer to
// load than a `create` with nothing to do takes to run.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "fetch/url.hpp"

namespace envctl::fetch {

/// What has arrived of the answer to one request.
struct Reply {
  int status = 0;  ///< 0 until the headers are complete.
  std::optional<uint64_t> length;
  std::optional<uint64_t> range_start;
  std::string body;  ///< The reader clears it as it goes.

  bool ended = false;
  // Set once it has ended.
  std::string failure;     ///< Why the transfer broke, with no credentials; else empty.
  bool untrusted = false;  ///< The failure is the certificate's, so a retry is no use.
  std::string location;
  std::chrono::seconds retry_after{};
};

/// Makes one GET at a time, driven by the calling thread, and keeps its connections open between
/// them. It follows no redirect.
class Connection {
 public:
  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Drops any request under way and starts one. `.netrc` is read only if `with_netrc`.
  void get(const Url& url, uint64_t from, bool with_netrc);
  /// Takes in what has arrived, without waiting.
  Reply& advance();
  void wait(std::chrono::milliseconds at_most);
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace envctl::fetch
