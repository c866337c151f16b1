// The plan of a hint (see runtime/python/_envctl_hints.py) is pairs of fields that end in NUL: a
// path, and the offsets and sizes of its parts to read. A path with no parts is only looked up.

#include "read_ahead.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>

#include "launch/node.hpp"
#include "launch/plan.hpp"
#include "launch/system.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

constexpr int kWorkersForEachQueue = 6;

struct Item {
  std::string path;
  std::string_view parts;
};

void fetch(const Item& item) {
  if (item.parts.empty()) {
    sys::exists(item.path);
    return;
  }
  const sys::File file(item.path);
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  for (std::string_view rest = item.parts; !rest.empty();) {
    const uint64_t offset = take_number(rest), size = take_number(rest);
    if (ranges.empty() || ranges.back().second != offset) ranges.emplace_back(offset, offset);
    ranges.back().second += size;
  }
  // The kernel is asked for all at once, and for no more. Lustre heeds only a real read.
  constexpr uint64_t kPiece = 128 << 10;
  sys::call(SYS_fadvise64, file.fd(), 0, 0, POSIX_FADV_RANDOM);
  const uint64_t end = file.size();
  for (const bool waits : {false, true}) {
    for (const auto& [first, last] : ranges) {
      for (uint64_t at = first; at < std::min(last, end); at += kPiece) {
        const uint64_t size = std::min(kPiece, last - at);
        static std::array<char, kPiece> ignored;
        waits ? sys::call(SYS_pread64, file.fd(), ignored.data(), size, at)
              : sys::call(SYS_readahead, file.fd(), at, size);
      }
    }
  }
}

bool fork_child() {
  return sys::call(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0;
}

void start_workers(const std::vector<Item>& queue, long python) {
  const long shared = sys::call(SYS_mmap, 0, sizeof(size_t), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int worker = 0; shared > 0 && worker < kWorkersForEachQueue; ++worker) {
    if (!fork_child()) continue;
    const auto take = [&] {
      return __atomic_fetch_add(reinterpret_cast<size_t*>(shared), 1, __ATOMIC_RELAXED);
    };
    for (size_t at = take(); at < queue.size() && sys::call(SYS_kill, python, 0) == 0; at = take())
      fetch(queue[at]);
    exit_with(0);
  }
}

void carry_out(const std::string& root, const std::string& hint, long python) {
  const sys::File file(hint);
  const std::string head = file.read(0, 100);
  const Words words = fields(head, " ");
  if (words.size() < 3) return;
  std::string_view size = words[2];
  const std::string plan = file.read(head.find('\n') + 1, std::min(take_number(size), file.size()));
  std::vector<Item> lookups, reads;
  for (std::string_view rest = plan; !rest.empty();) {
    const auto take_field = [&] {
      const std::string_view field = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(std::min(field.size() + 1, rest.size()));
      return field;
    };
    const Item item{resolve(root, take_field()), take_field()};
    (item.parts.empty() ? lookups : reads).push_back(item);
  }
  start_workers(reads, python);
  start_workers(lookups, python);
  fetch({hint, concat({"0 ", decimal(file.size())})});
  while (sys::call(SYS_wait4, -1, nullptr, 0, nullptr) > 0) {
  }
}

}  // namespace

void read_ahead(const std::string& root, const std::string& hint, const Environment& variables) {
  // Or whoever reads the job's output, or waits for its locks, would wait for this too.
  for (int fd = 0; fd < 256; ++fd) sys::call(SYS_close, fd);
  const long python = sys::call(SYS_getppid);
  if (!fork_child() || !is_remote(root)) exit_with(0);
  const std::string scratch = scratch_folder(variables);
  const std::string mark = concat({scratch, "/reading-", digest(hint)});
  const long lock =
      scratch.empty() ? -1 : sys::call(SYS_openat, AT_FDCWD, mark.c_str(), O_RDWR | O_CREAT, 0600);
  if (lock >= 0 && sys::call(SYS_flock, lock, LOCK_EX | LOCK_NB) == -EWOULDBLOCK) exit_with(0);
  sys::call(SYS_setpriority, PRIO_PROCESS, 0, 10);  // Python goes first.
  carry_out(root, hint, python);
  if (lock >= 0) sys::call(SYS_unlinkat, AT_FDCWD, mark.c_str(), 0);
  exit_with(0);
}

}  // namespace envctl::runtime
