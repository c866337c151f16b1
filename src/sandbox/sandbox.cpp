#include "sandbox/sandbox.hpp"

#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/relay.hpp"
#include "sandbox/kernel.hpp"
#include "sandbox/moves.hpp"

namespace envctl::sandbox {
namespace {

using Access = Grant::Access;

constexpr std::array kSystemFolders{
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys",
    // Where containers and NixOS keep the driver and the system.
    "/.singularity.d", "/run/nvidia", "/run/opengl-driver", "/nix/store"};
// The C library asks these for user and host names, and CUDA for the state of the GPUs.
constexpr std::array kServices{"/var/run/nscd", "/var/lib/sss/mc", "/var/lib/sss/pipes",
                               "/run/nvidia-persistenced", "/run/nvidia-fabricmanager"};
constexpr std::array kResolverFolders{"/run/systemd/resolve", "/run/resolvconf",
                                      "/run/NetworkManager"};

std::vector<Grant> grants_of(const Sandbox& sandbox) {
  std::vector<Grant> grants;
  const auto add = [&](const auto& paths, Access access) {
    for (const auto& path : paths) grants.push_back({path, access});
  };
  add(kSystemFolders, Access::read);
  add(kServices, Access::service);
  if (sandbox.network) add(kResolverFolders, Access::service);
  const Strings devices{"null", "zero",    "full", "random", "urandom",    "tty",  "ptmx",
                        "pts",  "nvidia*", "dxg",  "gdrdrv", "infiniband", "cxi*", "hfi1*"};
  for (const std::string& name : list_folder("/dev")) {
    if (glob_match_any(devices, name)) grants.push_back({"/dev/" + name, Access::device});
  }
  grants.push_back({"/dev/shm", Access::write});
  add(sandbox.services, Access::service);
  add(sandbox.readable, Access::read);
  add(sandbox.read_only, Access::read);
  add(sandbox.writable, Access::write);
  return grants;
}

void apply_landlock(const Sandbox& sandbox) {
  std::vector<Grant> grants = grants_of(sandbox);
  // CUDA names its threads there. Landlock itself keeps other processes' memory and files shut.
  grants.push_back({"/proc", Access::device});
  // So that `> /dev/stdout` works when that is a job's log.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    const Path path = fmt::format("/proc/self/fd/{}", stream);
    if (is_file(path)) grants.push_back({path, Access::device});
  }
  restrict_files(grants);
}

bool is_sealed(const Path& path, const Sandbox& sandbox) {
  return std::ranges::any_of(sandbox.sealed, [&](const Path& each) {
    return is_within(path, fs::weakly_canonical(each));
  });
}

Strings bubblewrap_words(const Path& program, const Sandbox& sandbox) {
  Strings words{program.native(),
                "--die-with-parent",
                "--unshare-pid",
                "--cap-drop",
                "ALL",
                "--proc",
                "/proc",
                "--dev",
                "/dev"};
  if (!sandbox.network) words.emplace_back("--unshare-net");
  std::vector<Grant> grants = grants_of(sandbox);
  // A later mount covers an earlier one, and `--dev` has brought terminals of its own.
  std::erase_if(grants, [](const Grant& each) {
    return each.path == "/dev/pts" || each.path == "/dev/ptmx";
  });
  // Nothing can be mounted on a link, and one in a readable folder is there already.
  std::erase_if(grants, [all = grants](const Grant& link) {
    boost::system::error_code closed;
    return fs::is_symlink(link.path, closed) && std::ranges::any_of(all, [&](const Grant& each) {
             return each.path != link.path && is_within(link.path, each.path);
           });
  });
  // A path may be visible under the name that it was given, and under its real one.
  const std::vector<Grant> granted = grants;
  for (const Mount& mount : plan_mounts(sandbox)) {
    for (const Grant& grant : granted) {
      boost::system::error_code absent;
      const Path real = fs::canonical(grant.path, absent);
      if (absent || grant.access != Access::write) continue;
      const Access access = mount.writable ? Access::write : Access::read;
      if (is_within(mount.path, real)) {
        grants.push_back(
            {grant.path.native() + mount.path.native().substr(real == "/" ? 0 : real.size()),
             access});
      } else if (is_within(real, mount.path) && !mount.writable && is_sealed(real, sandbox)) {
        grants.push_back({grant.path, access});
      }
    }
  }
  for (const Grant& grant : grants) {
    const char* option = grant.access == Access::device  ? "--dev-bind-try"
                         : grant.access == Access::write ? "--bind-try"
                                                         : "--ro-bind-try";
    words.insert(words.end(), {option, grant.path.native(), grant.path.native()});
  }
  words.insert(words.end(), {"--remount-ro", "/", "--"});
  return words;
}

std::vector<Path> home_folders() {
  const passwd* account = ::getpwuid(::geteuid());
  std::vector<Path> homes;
  for (const std::string& home :
       {variable("HOME").value_or(""), std::string(account != nullptr ? account->pw_dir : "")}) {
    boost::system::error_code absent;
    if (Path real = fs::canonical(home, absent); !home.empty() && !absent)
      homes.push_back(std::move(real));
  }
  return homes;
}

bool is_in_home(const Path& real) {
  return std::ranges::any_of(
      home_folders(), [&](const Path& home) { return home != "/" && is_within(real, home); });
}

// A base's Python, compilers and toolkit are each `PREFIX/bin/NAME`.
void add_installation(std::vector<Path>& folders, const Path& program) {
  const Strings parts{"bin",        "lib",  "lib64",   "libexec",           "include",
                      "pyvenv.cfg", "nvvm", "targets", "*-conda*-linux-gnu"};
  boost::system::error_code absent;
  for (const Path& each : {program, fs::canonical(program, absent)}) {
    if (!each.is_absolute() || program.empty()) continue;
    const Path prefix = each.parent_path().parent_path();
    if (!is_in_home(fs::weakly_canonical(prefix)) && !is_file(prefix / "pyvenv.cfg")) {
      folders.push_back(prefix);
      continue;
    }
    folders.push_back(each);
    for (const std::string& name : list_folder(prefix)) {
      const bool is_condas =
          is_folder(prefix / "conda-meta") && contains(Strings{"etc", "share", "ssl"}, name);
      if (is_condas || glob_match_any(parts, name)) folders.push_back(prefix / name);
    }
  }
}

Error no_sandbox(std::string_view why) {
  return Error("this node offers no sandbox: its kernel has no Landlock, and {}", why)
      .hint(
          "use a node with Linux 5.13 or newer or with a working `bwrap`, or leave out "
          "`--sandbox`");
}

Outcome try_bubblewrap(Strings words) {
  words.emplace_back("/bin/true");
  return run({.argv = std::move(words)});
}

bool confines_files() {
  static const bool confines = has_landlock() || [] {
    const auto program = find_program("bwrap");
    return program && try_bubblewrap(bubblewrap_words(*program, {})).ok();
  }();
  return confines;
}

Strings through_bubblewrap(const Sandbox& sandbox, const Strings& argv) {
  const auto program = find_program("bwrap");
  if (!program) throw no_sandbox("`bwrap` is not on PATH");
  Strings words = bubblewrap_words(*program, sandbox);
  const Outcome trial = try_bubblewrap(words);
  if (!trial.ok()) throw no_sandbox("`bwrap` fails" + quote_tail(trial.err));
  // A new session also keeps it from typing into the terminal, at the price of job control.
  if (!filter_system_calls(true)) words.insert(words.begin() + 1, "--new-session");
  words.insert(words.end(), argv.begin(), argv.end());
  return words;
}

void warn_of_no_namespaces(const Sandbox& sandbox, Reporter& reporter) {
  const auto warn = [&](std::string_view loss) {
    reporter.warn(fmt::format("this node allows no user namespace, so the sandbox {}", loss));
  };
  if (const auto exposed = exposed_without_mounts(sandbox); !exposed.empty()) {
    warn(fmt::format(
        "cannot protect an environment, a store or a `--read` path that is in a writable "
        "directory; it can change `{}`",
        fmt::join(exposed, "`, `")));
  }
  if (!landlock_guards_truncation()) {
    warn(
        "can cut short any of your files, the store's and `--read` paths too; Linux 6.2 prevents "
        "that");
  }
  if (!sandbox.network) warn("has no loopback; give `--network` if ranks must meet");
}

/// Makes the moves that Landlock's first version refuses, for as long as it lives.
class MoveHelper {
 public:
  /// It starts outside the sandbox, before the thread that it helps is confined.
  explicit MoveHelper(const Sandbox& sandbox) {
    if (!is_needed()) return;
    auto serve = [calls = calls_.get_future(),
                  writable = writable_folders(sandbox)](const std::stop_token& stop) mutable {
      if (const Fd fd = calls.get()) serve_moves(fd, writable, stop);
    };
    thread_ = std::jthread(std::move(serve));
  }
  MoveHelper(const MoveHelper&) = delete;
  MoveHelper& operator=(const MoveHelper&) = delete;
  ~MoveHelper() {
    if (!is_attached_) calls_.set_value(Fd());
  }

  static bool is_needed() { return has_landlock() && !landlock_allows_moves(); }

  void attach_this_thread() {
    if (!thread_.joinable()) return;
    calls_.set_value(intercept_moves());
    is_attached_ = true;
  }

 private:
  std::promise<Fd> calls_;
  bool is_attached_ = false;
  std::jthread thread_;
};

[[noreturn]] void become(Strings words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  ::execv(pointers[0], pointers.data());
  throw os_error("start", words[0]);
}

void enter_landlock(const Sandbox& sandbox, bool internet) {
  apply_landlock(sandbox);
  if (!filter_system_calls(internet))
    throw Error("this node offers no sandbox: its kernel has no seccomp filters")
        .hint("leave out `--sandbox`");
}

// The helper needs this process, so the program becomes a child and gets the signals sent here.
[[noreturn]] void stand_beside(const Sandbox& sandbox, bool internet, const Strings& argv) {
  const Relay relay;
  // Or the program could read and write this process, which is not confined.
  ::prctl(PR_SET_DUMPABLE, 0);
  MoveHelper helper(sandbox);
  enter_landlock(sandbox, internet);
  helper.attach_this_thread();
  relay.continue_in_child();
  try {
    become(argv);
  } catch (const Error& error) {
    ::dprintf(STDERR_FILENO, "error: %s\n", error.what());
    ::_exit(126);
  }
}

}  // namespace

void become_confined(const Sandbox& sandbox, const Strings& argv, Reporter& reporter) {
  if (!has_landlock()) become(through_bubblewrap(sandbox, argv));
  const bool apart = enter_namespaces(plan_mounts(sandbox), sandbox.network);
  if (!apart) warn_of_no_namespaces(sandbox, reporter);
  if (MoveHelper::is_needed()) stand_beside(sandbox, sandbox.network || apart, argv);
  enter_landlock(sandbox, sandbox.network || apart);
  become(argv);
}

// On a thread of its own, which is all that the kernel then confines.
Outcome run_confined(const Sandbox& sandbox, const Command& command) {
  MoveHelper helper(sandbox);
  const auto confined = [&] {
    if (has_landlock()) apply_landlock(sandbox);
    Command inside = command;
    if (!has_landlock() && confines_files()) {
      inside.argv = through_bubblewrap(sandbox, command.argv);
    } else {
      filter_system_calls(sandbox.network);
    }
    helper.attach_this_thread();
    return run(inside);
  };
  return std::async(std::launch::async, confined).get();
}

void warn_if_unconfined(std::string_view what, Reporter& reporter) {
  if (confines_files()) return;
  reporter.warn(
      fmt::format("this node has neither Landlock nor a working `bwrap`, so {} can read and write "
                  "all your files",
                  what));
}

bool holds_a_secret(std::string_view variable, std::string_view value) {
  for (std::string_view rest = value; !(rest = split_once(rest, "://").second).empty();) {
    const std::string_view server = rest.substr(0, rest.find_first_of("/ "));
    if (contains(server, "@")) return true;
  }
  return glob_match_any(
      Strings{"*token", "*_key", "*_key_id", "*secret*", "*password*", "*credential*"},
      lower(variable));
}

std::vector<Path> installations_of(const Lock& lock) {
  std::vector<Path> folders;
  add_installation(folders, lock.base);
  for (const Record& record : lock.packages) {
    if (record.source() == Source::base) add_installation(folders, record.location());
  }
  std::erase_if(folders, holds_home);
  return folders;
}

std::vector<Path> foundations_of(const Lock& lock, const Path& project) {
  std::vector<Path> folders = installations_of(lock);
  const std::string search_path = variable("LD_LIBRARY_PATH").value_or("");
  for (const std::string_view entry : split(search_path, ':')) {
    if (entry.starts_with('/')) folders.emplace_back(std::string(entry));
  }
  for (const Record& record : lock.packages) {
    if (record.is_editable())
      folders.push_back(absolute_path(fs::absolute(expand_home(record.location()), project)));
  }
  std::erase_if(folders, holds_home);
  return folders;
}

std::vector<Path> folders_beside_home() {
  std::vector<Path> folders;
  for (const std::string& name : list_folder("/")) {
    if (name != "dev" && name != "proc" && !holds_home("/" + name))
      folders.emplace_back("/" + name);
  }
  return folders;
}

bool holds_home(const Path& folder) {
  for (const Path& home : home_folders()) {
    for (Path above = home;; above = above.parent_path()) {
      boost::system::error_code absent;
      if (fs::equivalent(above, folder, absent)) return true;
      if (above == above.root_path()) break;
    }
  }
  return false;
}

bool links_into_home(const Path& path, const std::vector<Path>& writable) {
  boost::system::error_code absent;
  const Path real = fs::canonical(path, absent);
  if (absent || !is_in_home(real)) return false;
  for (Path link = path; link.has_relative_path(); link = link.parent_path()) {
    if (!fs::is_symlink(link)) continue;
    const Path place = fs::canonical(link.parent_path());
    const auto is_left_through_it = [&](const Path& each) {
      const Path folder = fs::weakly_canonical(each);
      return is_within(place, folder) && !is_within(real, folder);
    };
    if (std::ranges::any_of(writable, is_left_through_it)) return true;
  }
  return false;
}

}  // namespace envctl::sandbox
