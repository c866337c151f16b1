#include "support/server.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl::testing {
namespace {

std::string read_request_head(const Fd& client) {
  std::string head;
  std::array<char, 4096> buffer{};
  while (!contains(head, "\r\n\r\n")) {
    const ssize_t count = ::read(client.get(), buffer.data(), buffer.size());
    if (count <= 0) return "";
    head.append(buffer.data(), count);
  }
  return head;
}

std::string text_between(std::string_view text, std::string_view start, std::string_view end) {
  return std::string(split_once(split_once(text, start).second, end).first);
}

}  // namespace

HttpResponse HttpResponse::of(const HttpRequest& request, const std::string& file) {
  if (request.range_start == 0) return {.body = file};
  return {.status = 206,
          .body = file.substr(request.range_start),
          .headers = fmt::format("Content-Range: bytes {}-{}/{}\r\n", request.range_start,
                                 file.size() - 1, file.size())};
}

LoopbackServer::LoopbackServer() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 256) != 0 ||
      ::getsockname(listener_.get(), generic, &size) != 0) {
    throw os_error("listen on", "loopback");
  }
  host_ = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

void LoopbackServer::start(Handler handler) {
  handler_ = std::move(handler);
  thread_ = std::thread([this] {
    while (Fd client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      answer(std::move(client));
  });
}

LoopbackServer::~LoopbackServer() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

std::vector<HttpRequest> LoopbackServer::requests() {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void LoopbackServer::answer(Fd client) {
  const std::string head = read_request_head(client);
  if (head.empty()) return;
  HttpRequest request{
      .target = text_between(head, "GET ", " "),
      .authorization = text_between(head, "\nAuthorization: ", "\r"),
      .range_start = parse_number(text_between(head, "Range: bytes=", "-")).value_or(0)};
  {
    const std::lock_guard lock(mutex_);
    request.number = requests_.size();
    requests_.push_back(request);
  }
  const HttpResponse response = handler_(request);
  const std::string length = fmt::format("Content-Length: {}\r\n", response.body.size());
  const std::string reply =
      fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}{}\r\n{}", response.status,
                  response.state_length ? length : "", response.headers,
                  response.body.substr(0, response.cut_after));
  ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  if (response.stall) stalled_.push_back(std::move(client));
}

}  // namespace envctl::testing
