// libcurl, fenced in. It is loaded on first use: with the libraries behind it, it takes longer to
// load than a `create` with nothing to do takes to run.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/url.hpp"

namespace envctl::fetch {

/// An HTTP(S) address, as libcurl reads it.
struct Url {
  /// Scheme, host and port.
  std::string origin;
  /// With any credentials: for libcurl, never for a message.
  std::string text;

  /// Nothing if it is no such address. A `name` is that of a file below it.
  static std::optional<Url> parse(const std::string& address, std::string_view name = "");
  bool is_secure() const { return origin.starts_with("https:"); }
};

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
/// them. It follows no redirect, since libcurl would send a login from `.netrc` to the next server
/// too.
class Connection {
 public:
  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Drops any request under way and starts one. The login of `home`, from its URL or from
  /// `.netrc`, is sent only to that origin.
  void get(const Url& url, uint64_t from, const Url& home);
  /// Takes in what has arrived, without waiting.
  Reply& advance();
  void wait(std::chrono::milliseconds at_most);
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace envctl::fetch
