#include "sandbox/moves.hpp"

#include <linux/filter.h>
#include <linux/limits.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/arch.hpp"

namespace envctl::sandbox {
namespace {

// All of this is newer than the oldest headers that we build with. Arm has only the `at` calls.
constexpr bool kIsX86 = kHostArch == Arch::x86_64;
constexpr int kSeccomp = kIsX86 ? 317 : 277;
constexpr int kRenameat2 = kIsX86 ? 316 : 276;
constexpr int kRenameat = kIsX86 ? 264 : 38;
constexpr int kLinkat = kIsX86 ? 265 : 37;
constexpr int kRename = kIsX86 ? 82 : -2;
constexpr int kLink = kIsX86 ? 86 : -3;

struct Call {
  uint64_t id;
  uint32_t thread;
  uint32_t flags;
  seccomp_data data;
};

struct Answer {
  uint64_t id;
  int64_t value;
  int32_t error;
  uint32_t goes_on;
};

constexpr unsigned long kReceive = _IOWR('!', 0, Call);
constexpr unsigned long kSend = _IOWR('!', 1, Answer);

/// A name in a directory. The directory is held open, so that it is the one that was judged.
struct Place {
  Fd directory;
  Path real_directory;
  std::string name;
};

Place place_of(pid_t thread, uint64_t from, uint64_t address) {
  std::array<char, PATH_MAX + 1> bytes{};
  const iovec ours{bytes.data(), PATH_MAX};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process
  const iovec theirs{reinterpret_cast<void*>(address), PATH_MAX};
  if (::process_vm_readv(thread, &ours, 1, &theirs, 1, 0) <= 0) return {};
  std::string path = bytes.data();
  path.erase(path.find_last_not_of('/') + 1);
  const int start = static_cast<int>(from);
  const std::string whole = fmt::format("/proc/{}/{}/{}", thread,
                                        path.starts_with('/') ? "root"
                                        : start == AT_FDCWD   ? "cwd"
                                                              : fmt::format("fd/{}", start),
                                        path);
  const size_t slash = whole.rfind('/');
  Fd directory(::open(whole.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  boost::system::error_code absent;
  Path real = fs::read_symlink(fmt::format("/proc/self/fd/{}", directory.get()), absent);
  return {std::move(directory), std::move(real), whole.substr(slash + 1)};
}

Answer answer_to(const Call& call, const Paths& writable) {
  const auto thread = static_cast<pid_t>(call.thread);
  const int number = call.data.nr;
  const auto& words = call.data.args;
  const bool is_plain = number == kRename || number == kLink;
  const auto here = static_cast<uint64_t>(AT_FDCWD);
  const Place from =
      is_plain ? place_of(thread, here, words[0]) : place_of(thread, words[0], words[1]);
  const Place to =
      is_plain ? place_of(thread, here, words[1]) : place_of(thread, words[2], words[3]);
  const bool is_link = number == kLink || number == kLinkat;
  const auto flags =
      static_cast<unsigned>(number == kRenameat2 || number == kLinkat ? words[4] : 0);
  const bool is_writable =
      is_within_any(from.real_directory, writable) && is_within_any(to.real_directory, writable);
  // With a flag, a link may be to whatever file a symlink or a descriptor leads to.
  if (from.real_directory == to.real_directory || !is_writable || (is_link && flags != 0))
    return {.id = call.id, .goes_on = 1};
  const long result = ::syscall(is_link ? kLinkat : kRenameat2, from.directory.get(),
                                from.name.c_str(), to.directory.get(), to.name.c_str(), flags);
  return {.id = call.id, .error = result == 0 ? 0 : -errno};
}

}  // namespace

Fd intercept_moves() {
  constexpr uint32_t kNotify = 0x7fc00000;
  constexpr int kSetFilter = 1, kNewListener = 8;
  std::vector<sock_filter> code{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)}};
  for (const int number : {kRename, kRenameat, kRenameat2, kLink, kLinkat}) {
    code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, static_cast<uint32_t>(number)});
    code.push_back({BPF_RET | BPF_K, 0, 0, kNotify});
  }
  code.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  return Fd(static_cast<int>(::syscall(kSeccomp, kSetFilter, kNewListener, &program)));
}

void serve_moves(const Fd& calls, const Paths& writable, const std::stop_token& stop) {
  const Fd bell(::eventfd(0, EFD_CLOEXEC));
  const std::stop_callback ring(stop, [&] { ::eventfd_write(bell.get(), 1); });
  // A signal makes a caller ask again, and a move that was made must not be made twice.
  std::map<uint32_t, std::pair<Call, Answer>> undelivered;
  std::array<pollfd, 2> waits{{{calls.get(), POLLIN, 0}, {bell.get(), POLLIN, 0}}};
  while (!stop.stop_requested() && (waits[0].revents & (POLLHUP | POLLNVAL)) == 0) {
    Call call{};
    if (::poll(waits.data(), waits.size(), -1) <= 0 || (waits[0].revents & POLLIN) == 0 ||
        ::ioctl(calls.get(), kReceive, &call) != 0)
      continue;
    const auto last = undelivered.extract(call.thread);
    const bool is_again = last && std::ranges::equal(last.mapped().first.data.args, call.data.args);
    Answer answer = is_again ? last.mapped().second : answer_to(call, writable);
    answer.id = call.id;
    if (::ioctl(calls.get(), kSend, &answer) != 0) undelivered[call.thread] = {call, answer};
  }
}

}  // namespace envctl::sandbox
