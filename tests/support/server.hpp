#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.hpp"

namespace envctl::testing {

struct HttpRequest {
  std::string target;
  std::string authorization;
  size_t range_start = 0;
  /// How many requests came before it.
  size_t number = 0;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string headers;  ///< Each ends in CRLF.
  /// Only this much of the body is sent.
  size_t cut_after = std::string::npos;
  /// Leaves the connection open and silent afterwards.
  bool stall = false;
  bool state_length = true;

  /// The part of `file` that a well-behaved server would send.
  static HttpResponse of(const HttpRequest& request, const std::string& file);
};

/// An HTTP server on loopback that answers one request on each connection, one at a time.
class LoopbackServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// Clients can connect at once, and they wait until `start`.
  LoopbackServer();
  explicit LoopbackServer(Handler handler) : LoopbackServer() { start(std::move(handler)); }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  /// Starts the thread that answers.
  void start(Handler handler);

  /// "127.0.0.1:PORT".
  const std::string& host() const { return host_; }
  std::string url() const { return "http://" + host_; }
  std::vector<HttpRequest> requests();

 private:
  void answer(Fd client);

  Handler handler_;
  Fd listener_;
  std::string host_;
  std::vector<Fd> stalled_;
  std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::thread thread_;
};

}  // namespace envctl::testing
