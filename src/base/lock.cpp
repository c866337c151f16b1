#include "base/lock.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace envctl {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

constexpr auto kBeatInterval = 2s;
// Timed by a waiter's own clock, so it holds however far the nodes' clocks are apart.
constexpr auto kWatchedSilence = 20s;
// Timed by comparing clocks, so it leaves room for a wrong one.
constexpr auto kAssumedSilence = 1h;

// Equal for two processes only if they see the same process numbers.
const std::string& node_name() {
  static const std::string name = [] {
    const std::string boot = read_if_readable("/proc/sys/kernel/random/boot_id");
    struct stat space{};
    ::stat("/proc/self/ns/pid", &space);
    return boot.empty() ? random_name() : sha256(boot + std::to_string(space.st_ino)).substr(0, 16);
  }();
  return name;
}

struct ProcessFacts {
  bool zombie = false;
  std::string start;  ///< Tells a process from a later one with its number; empty if hidden.
};

ProcessFacts facts_of_process(std::string_view pid) {
  // The main thread's, since qemu makes up a process's own /proc/PID/stat.
  const std::string text = read_if_readable(fmt::format("/proc/{0}/task/{0}/stat", pid));
  const auto fields = split_words(std::string_view(text).substr(text.rfind(')') + 1));
  if (fields.size() < 20) return {};
  return {.zombie = fields[0] == "Z", .start = std::string(fields[19])};
}

bool is_owner_name(std::string_view name) {
  const auto parts = split(name, '-');
  return parts.size() == 4 && is_hex(parts[0], 16) && parse_number(parts[1]) &&
         is_hex(parts[3], 16);
}

// Unset for a process of another node.
std::optional<bool> owner_has_ended(const std::string& name) {
  const auto parts = split(name, '-');
  if (parts.size() != 4 || parts[0] != node_name()) return std::nullopt;
  const auto pid = static_cast<pid_t>(parse_number(parts[1]).value_or(0));
  if (pid <= 0 || (::kill(pid, 0) != 0 && errno == ESRCH)) return true;
  const ProcessFacts facts = facts_of_process(parts[1]);
  return facts.zombie || (!facts.start.empty() && facts.start != parts[2]);
}

// Opening makes NFS ask the server; `stat` would answer from its cache.
std::optional<time_t> last_beat(const Path& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if ((fd ? ::fstat(fd.get(), &status) : ::lstat(path.c_str(), &status)) != 0) return std::nullopt;
  return status.st_mtime;
}

// Another user's, and not open to us.
bool is_closed(const Path& path) {
  return ::access(path.c_str(), W_OK) != 0 && errno == EACCES && is_folder(path);
}

// A dead owner's name may be in a folder that only a colleague can change. The whole lock then
// gives way, under a name that only one waiter can take.
void free_from(const Path& path, const std::string& owner) {
  if (!is_closed(path) && try_remove(path / "held" / owner)) return;
  const Path aside = fmt::format("{}.dead-{}", path, owner);
  if (::rename(path.c_str(), aside.c_str()) == 0 || errno == ENOTEMPTY || errno == EEXIST ||
      errno == ENOENT)
    return;
  throw os_error("remove the stale lock", path).hint("ask its owner to remove it");
}

// The owner's file, if the lock was free.
std::optional<Path> claim_lock(const Path& path) {
  const std::string name = owner_name();
  const Path draft = path / name;
  try {
    // A holder that leaves removes `path`, perhaps between these two calls.
    while (::mkdir(draft.c_str(), 0777) != 0) {
      if (errno == EACCES && is_closed(path)) return std::nullopt;
      if (errno != ENOENT && errno != ESTALE) throw os_error("lock", path);
      make_folders(path.parent_path());
      if (::mkdir(path.c_str(), 0777) != 0 && (errno != EEXIST || fs::is_symlink(path))) {
        throw os_error("lock", path);
      }
      share_like_parent(path);
    }
    share_like_parent(draft);
    open_file(draft / name, O_WRONLY | O_CREAT);
    if (::rename(draft.c_str(), (path / "held").c_str()) == 0) return path / "held" / name;
    if (errno != ENOTEMPTY && errno != EEXIST) throw os_error("lock", path);
  } catch (const Error&) {
    if (is_folder(draft)) remove_tree(draft);
    ::rmdir(path.c_str());
    throw;
  }
  remove_tree(draft);
  ::rmdir(path.c_str());
  return std::nullopt;
}

// Frees a lock whose holder, on another node, has stopped beating.
class SilenceWatch {
 public:
  void look_at(const Path& held) {
    for (const std::string& name : list_folder(held)) {
      if (owner_has_ended(name).has_value()) continue;
      if (!is_owner_name(name)) {
        throw Error("`{}` blocks a lock, and envctl did not create it", held / name)
            .hint("move it elsewhere");
      }
      const std::pair sign(name, last_beat(held / name));
      if (sign != last_sign_) {
        last_sign_ = sign;
        since_ = SteadyClock::now();
      } else if (SteadyClock::now() - since_ > kWatchedSilence) {
        free_from(held.parent_path(), name);
      }
    }
  }

 private:
  std::pair<std::string, std::optional<time_t>> last_sign_;
  SteadyClock::time_point since_;
};

}  // namespace

std::string owner_name() {
  return fmt::format("{}-{}-{}-{}", node_name(), ::getpid(),
                     facts_of_process(std::to_string(::getpid())).start, random_name());
}

bool is_abandoned(const Path& path, std::chrono::seconds silence) {
  if (!is_owner_name(path.filename().native())) return false;
  if (const auto ended = owner_has_ended(path.filename().native())) return *ended;
  const auto beat = last_beat(path);
  return beat && ::time(nullptr) - *beat > silence.count();
}

void remove_abandoned_in(const Path& folder, std::chrono::seconds silence) {
  for (const std::string& name : list_folder(folder)) {
    if (is_abandoned(folder / name, silence)) try_remove(folder / name);
  }
}

// One thread beats for the whole process, and runs only while there is something to touch.
class Heartbeat::Worker {
 public:
  static std::shared_ptr<Worker> shared() {
    static std::mutex mutex;
    static std::weak_ptr<Worker> current;
    const std::lock_guard lock(mutex);
    std::shared_ptr<Worker> worker = current.lock();
    if (!worker) current = worker = std::make_shared<Worker>();
    return worker;
  }

  Worker() {
    try {
      thread_ = std::jthread([this](const std::stop_token& stop) { beat_until(stop); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): this node needs no beat
    }
  }

  void add(const Path& path) {
    const std::lock_guard lock(mutex_);
    paths_.insert(path.native());
  }

  void remove(const Path& path) {
    const std::lock_guard lock(mutex_);
    paths_.erase(path.native());
  }

 private:
  void beat_until(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, stop, kBeatInterval, [&] { return stop.stop_requested(); })) {
      for (const std::string& path : paths_) ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    }
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::set<std::string> paths_;
  std::jthread thread_;
};

Heartbeat::Heartbeat(Path path) : path_(std::move(path)), worker_(Worker::shared()) {
  worker_->add(path_);
}

Heartbeat::~Heartbeat() {
  worker_->remove(path_);
}

FileLock::FileLock(Path owner)
    : owner_(std::move(owner)), heartbeat_(std::make_unique<Heartbeat>(owner_)) {}

std::optional<FileLock> FileLock::try_acquire(const Path& path) {
  const Path held = path / "held";
  for (const std::string& name : list_folder(held)) {
    if (!is_abandoned(held / name, kAssumedSilence)) return std::nullopt;
    free_from(path, name);
  }
  // A colleague is about to take it, or was killed just before or after holding it.
  if (is_closed(path) && ::rmdir(path.c_str()) != 0 && errno != ENOENT) {
    if (errno != ENOTEMPTY && errno != EEXIST) throw os_error("lock", path);
    const Strings names = list_folder(path);
    const auto is_dead = [&](const std::string& name) {
      if (name != "held") return is_abandoned(path / name, kAssumedSilence);
      return list_folder(held).empty() && ::time(nullptr) - last_beat(held).value_or(0) > 20;
    };
    if (names.empty() || !std::ranges::all_of(names, is_dead)) return std::nullopt;
    free_from(path, names[0] != "held" ? names[0] : std::to_string(last_beat(held).value_or(0)));
  }
  std::optional<Path> owner = claim_lock(path);
  if (!owner) return std::nullopt;
  return FileLock(std::move(*owner));
}

FileLock FileLock::acquire(const Path& path, const std::function<void()>& on_wait) {
  SilenceWatch watch;
  for (auto pause = 1ms;; pause = std::min(2 * pause, 100ms)) {
    if (std::optional<FileLock> lock = try_acquire(path)) return std::move(*lock);
    if (pause == 1ms && on_wait) on_wait();
    watch.look_at(path / "held");
    std::this_thread::sleep_for(pause);
  }
}

FileLock::~FileLock() {
  if (!heartbeat_) return;
  const Path held = owner_.parent_path();
  const Path path = held.parent_path();
  ::unlink(owner_.c_str());
  ::rmdir(held.c_str());
  if (::rmdir(path.c_str()) == 0) return;
  try {
    remove_abandoned_in(path, kAssumedSilence);
    ::rmdir(path.c_str());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next holder tries again
  }
}

}  // namespace envctl
