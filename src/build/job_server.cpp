#include "build/job_server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.hpp"

namespace envctl::build {
namespace {

constexpr size_t kLongestLine = 8192;

Fd listen_at(const Path& path) {
  const Fd folder = open_folder(path.parent_path());
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = path.size() < sizeof address.sun_path
                               ? path.native()
                               : fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename());
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw os_error("make the socket", path).hint("set TMPDIR to a directory on a local disk");
  }
  return socket;
}

}  // namespace

JobServer::JobServer(Budget budget, Reporter& reporter)
    : budget_(budget),
      reporter_(reporter),
      listener_(listen_at(socket())),
      stop_(::eventfd(0, EFD_CLOEXEC)),
      thread_([this] { serve(); }) {}

JobServer::~JobServer() {
  ::eventfd_write(stop_.get(), 1);
}

void JobServer::begin(const std::string& package) {
  const std::lock_guard lock(mutex_);
  packages_[package];
}

uint64_t JobServer::end(const std::string& package) {
  const std::lock_guard lock(mutex_);
  // Its last compilers have ended, but `serve` may not have seen that yet.
  uint64_t done = packages_[package].done;
  for (Client& each : clients_)
    done += each.package == package && std::exchange(each.counted, false);
  packages_.erase(package);
  files_of_ended_ = packages_.empty() ? 0 : files_of_ended_ + done;
  show_progress();
  return done;
}

void JobServer::plan(const std::string& package, const std::string& key, uint64_t files) {
  const std::lock_guard lock(mutex_);
  packages_[package].plans[key] = files;
}

void JobServer::serve() {
  while (true) {
    std::vector<pollfd> watched{{stop_.get(), POLLIN}, {listener_.get(), POLLIN}};
    // Only this thread adds and removes clients.
    for (const Client& client : clients_) watched.push_back({client.connection.get(), POLLIN});
    ::poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;

    const std::lock_guard lock(mutex_);
    auto event = watched.begin() + 2;
    std::erase_if(clients_,
                  [&](Client& each) { return (event++)->revents != 0 && !read_from(each); });
    while (Fd connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      clients_.push_back({std::move(connection)});
    }
    admit();
    show_progress();
  }
}

bool JobServer::read_from(Client& client) {
  std::array<char, 512> bytes{};
  const ssize_t count = ::read(client.connection.get(), bytes.data(), bytes.size());
  if (count <= 0 || client.state != Client::State::reading) {
    if (client.counted && client.state == Client::State::running) ++packages_[client.package].done;
    return false;
  }
  client.line.append(bytes.data(), count);
  if (!client.line.ends_with('\n')) return client.line.size() < kLongestLine;

  const auto words = split_words(client.line);
  const auto number = words.size() >= 3 ? parse_number(words[2]) : std::nullopt;
  if (!number || !packages_.contains(std::string(words[0]))) return false;
  client.package = words[0];
  if (words[1] == "plan") {
    packages_[client.package].plans[std::string(words.back())] = *number;
    return false;
  }
  client.memory = *number << 30;
  client.counted = words[1] == "job";
  client.state = Client::State::waiting;
  return true;
}

// Strictly in order, or a stream of small jobs would starve a large one.
void JobServer::admit() {
  unsigned running = 0;
  uint64_t memory = 0;
  for (const Client& client : clients_) {
    if (client.state != Client::State::running) continue;
    ++running;
    memory += client.memory;
  }
  for (Client& client : clients_) {
    if (client.state != Client::State::waiting) continue;
    memory += client.memory;
    ++running;
    if (running > 1 && (running > budget_.cpus || memory > budget_.memory)) return;
    client.state = Client::State::running;
    ::send(client.connection.get(), "+", 1, MSG_NOSIGNAL);
  }
}

void JobServer::show_progress() {
  Strings names;
  uint64_t done = files_of_ended_, total = files_of_ended_;
  bool all_planned = true;
  for (const auto& [name, progress] : packages_) {
    uint64_t planned = 0;
    for (const auto& [key, files] : progress.plans) planned += files;
    if (planned + progress.done == 0) continue;
    names.push_back(name);
    done += progress.done;
    total += std::max(planned, progress.done);
    all_planned &= planned != 0;
  }
  if (names.empty()) return step_.reset();
  const std::string title = fmt::format("Compiling {}", fmt::join(names, ", "));
  if (!all_planned) total = 0;
  if (!step_) step_.emplace(reporter_, title, total, Reporter::Unit::files);
  step_->update(title, done, total);
}

}  // namespace envctl::build
