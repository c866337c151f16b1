#include "fetch/http.hpp"

#include <thread>

#include "base/error.hpp"

namespace envctl::fetch {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Failures in a row that bring no new byte. A stall counts twice, since it takes so long.
constexpr int kMaxFailures = 6;
constexpr int kMaxRedirects = 10;
constexpr auto kLongestRetryAfter = 120s;
constexpr auto kCancelCheck = 100ms;
// Of an error page or a redirect, which is read only to keep the connection.
constexpr size_t kMaxIgnoredBody = 1 << 20;

bool carries_file(const Reply& reply) {
  return reply.status == 200 || reply.status == 206;
}

bool is_transient(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

}  // namespace

class HttpClient::Download final : public Stream {
 public:
  Download(HttpClient& client, Url url, uint64_t size)
      : client_(client), connection_(client.borrow()), url_(std::move(url)), size_(size) {}
  ~Download() override { client_.give_back(std::move(connection_)); }

  /// False if the server has no such file.
  bool begin() {
    request(url_);
    first_ = next();
    return !absent_;
  }

  std::string_view next() override {
    if (!first_.empty()) return std::exchange(first_, {});
    while (!ended_) {
      Reply* reply = await();
      if (reply == nullptr) {
        retry("the server stopped sending", 2);
      } else if (!carries_file(*reply)) {
        turn_from(*reply);
      } else if (const std::string_view bytes = take(*reply); !bytes.empty()) {
        return bytes;
      }
    }
    return {};
  }

  uint64_t size() const override { return size_; }

 private:
  void request(const Url& url) {
    asked_from_ = use_ranges_ ? delivered_ : 0;
    received_.reset();
    connection_->get(url, asked_from_, url_);
  }

  // Waits for bytes of the file or for the reply's end; null after a stall.
  Reply* await() {
    const auto deadline = Clock::now() + client_.stall_;
    while (true) {
      check_cancelled();
      Reply& reply = connection_->advance();
      const size_t enough = carries_file(reply) ? 1 : kMaxIgnoredBody;
      if (reply.ended || reply.body.size() >= enough) return &reply;
      if (Clock::now() > deadline) return nullptr;
      ++client_.waiting_;
      connection_->wait(std::min(kCancelCheck, client_.stall_));
      --client_.waiting_;
    }
  }

  // The bytes of a reply that the reader has not yet had. A server that ignores the range sends
  // the start again, which is passed over.
  std::string_view take(Reply& reply) {
    if (!received_) {
      received_ = reply.status == 200 ? 0 : reply.range_start.value_or(delivered_ + 1);
      if (*received_ > delivered_) return give_up_ranges();
      if (size_ == 0 && reply.status == 200) size_ = reply.length.value_or(0);
    }
    if (reply.body.empty()) {
      finish(reply);
      return {};
    }
    chunk_.swap(reply.body);
    reply.body.clear();
    const size_t seen = std::min<uint64_t>(delivered_ - *received_, chunk_.size());
    *received_ += chunk_.size();
    if (seen == chunk_.size()) return {};
    delivered_ = *received_;
    failures_ = 0;
    return std::string_view(chunk_).substr(seen);
  }

  void finish(const Reply& reply) {
    // A whole file of another length is the wrong file, which its hash will show.
    const bool whole = reply.status == 200 && reply.length;
    if (!reply.failure.empty()) {
      retry(reply.failure);
    } else if (!whole && delivered_ < size_) {
      retry("the connection was interrupted");
    } else {
      ended_ = true;
    }
  }

  std::string_view give_up_ranges() {
    use_ranges_ = false;
    retry("the server sent the wrong range");
    return {};
  }

  // Acts on a reply that does not carry the file.
  void turn_from(const Reply& reply) {
    const int status = reply.status;
    if (reply.untrusted) {
      throw failure(reply.failure).hint("set SSL_CERT_FILE to your site's certificate bundle");
    }
    if (status == 0) {
      retry(reply.failure);
    } else if (status / 100 == 3 && !reply.location.empty()) {
      follow(reply.location);
    } else if ((status == 404 || status == 410) && delivered_ == 0) {
      absent_ = ended_ = true;
    } else if (status == 416 && asked_from_ > 0) {
      give_up_ranges();
    } else if (is_transient(status)) {
      retry(fmt::format("the server answered {}", status), 1, reply.retry_after);
    } else {
      throw failure(fmt::format("the server answered {}", status))
          .hint("{}", status == 401 || status == 403 ? "put the mirror's login in ~/.netrc"
                      : status == 407 ? "put the proxy's login in the proxy's environment variable"
                                      : "check the mirror that `envctl info` shows");
    }
  }

  void follow(const std::string& location) {
    const auto next = Url::parse(location);
    if (!next || (url_.is_secure() && !next->is_secure())) {
      throw failure("it redirects to a less secure URL scheme").hint("fix the mirror's redirects");
    }
    if (++redirects_ > kMaxRedirects)
      throw failure("it redirects too often").hint("fix the mirror's redirects");
    request(*next);
  }

  // Starts from the mirror again, since the address that it redirected to may have expired.
  void retry(const std::string& cause, int weight = 1, std::chrono::seconds asked = {}) {
    const auto pause = std::max<Clock::duration>(client_.backoff_ * (1 << failures_), asked);
    failures_ += weight;
    if (failures_ >= kMaxFailures || asked > kLongestRetryAfter) {
      throw failure(cause).hint(
          "check the mirror that `envctl info` shows and your proxy settings, then try again");
    }
    connection_->stop();
    for (const auto until = Clock::now() + pause; Clock::now() < until; check_cancelled()) {
      std::this_thread::sleep_for(std::min<Clock::duration>(kCancelCheck, until - Clock::now()));
    }
    redirects_ = 0;
    request(url_);
  }

  void check_cancelled() const {
    if (client_.cancelled_) throw failure("cancelled");
  }

  Error failure(std::string_view cause) const {
    return Error("cannot download `{}`: {}", without_credentials(url_.text), cause)
        .with_kind(Error::Kind::outage);
  }

  HttpClient& client_;
  std::unique_ptr<Connection> connection_;
  Url url_;
  uint64_t size_;
  std::string chunk_;
  std::string_view first_;
  uint64_t delivered_ = 0;
  uint64_t asked_from_ = 0;
  std::optional<uint64_t> received_;  ///< How far into the file the present reply has come.
  int failures_ = 0;
  int redirects_ = 0;
  bool use_ranges_ = true;
  bool ended_ = false;
  bool absent_ = false;
};

std::unique_ptr<Stream> HttpClient::open(const Url& url, uint64_t size) {
  auto download = std::make_unique<Download>(*this, url, size);
  if (!download->begin()) return nullptr;
  return download;
}

std::unique_ptr<Connection> HttpClient::borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Connection>();
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void HttpClient::give_back(std::unique_ptr<Connection> connection) {
  connection->stop();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
}

}  // namespace envctl::fetch
