#include "sandbox/kernel.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "launch/machine.hpp"

namespace envctl::sandbox {
namespace {

// Landlock and io_uring are newer than the oldest headers that we build with.
constexpr long kIoUringSetup = 425;
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;

constexpr uint64_t kExecute = 1 << 0;
constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kReadFile = 1 << 2;
constexpr uint64_t kReadFolder = 1 << 3;
constexpr uint64_t kFirstRights = (1 << 13) - 1;
constexpr uint64_t kMoveAcrossFolders = 1 << 13;
constexpr uint64_t kTruncate = 1 << 14;
constexpr uint64_t kConnectToSocketFile = 1 << 16;
constexpr uint64_t kRightsOfFiles =
    kExecute | kWriteFile | kReadFile | kTruncate | kConnectToSocketFile;
constexpr uint64_t kAbstractSocketsAndSignals = 3;

struct Ruleset {
  uint64_t file_rights;
  uint64_t network_rights;
  uint64_t scopes;
};

struct [[gnu::packed]] PathRule {
  uint64_t rights;
  int32_t folder;
};

long landlock_version() {
  return ::syscall(kCreateRuleset, nullptr, 0, 1);
}

uint64_t rights_of(Grant::Access access) {
  constexpr uint64_t kRead = kExecute | kReadFile | kReadFolder;
  switch (access) {
    case Grant::Access::read:
      return kRead;
    case Grant::Access::service:
      return kRead | kConnectToSocketFile;
    case Grant::Access::device:
      return kRead | kWriteFile | kTruncate;
    // Not the sockets that others have put there: /tmp has ssh-agent's and tmux's.
    case Grant::Access::write:
      return ~kConnectToSocketFile;
  }
  return 0;
}

void must(long result, std::string_view action, const Path& what) {
  if (result < 0) throw os_error(action, what);
}

void write_setting(const Path& file, std::string_view text) {
  write_all(open_file(file, O_WRONLY), text, file);
}

void raise_loopback() {
  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  must(::ioctl(socket.get(), SIOCSIFFLAGS, &request), "bring up", "lo");
}

void bind_onto_itself(const Mount& mount) {
  // mount_setattr is older than Landlock, and unlike a remount it reaches the mounts below.
  constexpr long kMountSetattr = 442;
  constexpr unsigned kRecursive = 0x8000;
  constexpr uint64_t kReadOnly = 1;
  const std::array<uint64_t, 4> change{mount.writable ? 0 : kReadOnly,
                                       mount.writable ? kReadOnly : 0};
  const char* path = mount.path.c_str();
  must(::mount(path, path, nullptr, MS_BIND | MS_REC, nullptr), "mount", mount.path);
  const long result = ::syscall(kMountSetattr, AT_FDCWD, path, mount.writable ? 0 : kRecursive,
                                &change, sizeof change);
  // What was read-only before we came stays so.
  if (!mount.writable) must(result, "mount", mount.path);
}

void make_namespaces(const std::vector<Mount>& mounts, bool keep_network) {
  const std::string user = fmt::format("{0} {0} 1", ::geteuid());
  const std::string group = fmt::format("{0} {0} 1", ::getegid());
  must(::unshare(CLONE_NEWUSER | CLONE_NEWNS | (keep_network ? 0 : CLONE_NEWNET)), "make",
       "namespaces");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", user);
  write_setting("/proc/self/gid_map", group);
  if (!keep_network) raise_loopback();
  std::ranges::for_each(mounts, bind_onto_itself);
  // The working folder would stay on the mount that is now covered.
  fs::current_path(fs::current_path());
  // Or root would keep the power to undo the mounts.
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
}

}  // namespace

bool has_landlock() {
  return landlock_version() > 0;
}

bool landlock_allows_moves() {
  return landlock_version() >= 2;
}

bool landlock_guards_truncation() {
  return landlock_version() >= 3;
}

void restrict_files(const std::vector<Grant>& grants) {
  const long version = landlock_version();
  const Ruleset handled{.file_rights = kFirstRights | (version >= 2 ? kMoveAcrossFolders : 0) |
                                       (version >= 3 ? kTruncate : 0) |
                                       (version >= 9 ? kConnectToSocketFile : 0),
                        .scopes = version >= 6 ? kAbstractSocketsAndSignals : 0};
  const Fd ruleset(static_cast<int>(::syscall(kCreateRuleset, &handled, sizeof handled, 0)));
  must(ruleset.get(), "set up", "Landlock");
  for (const Grant& grant : grants) {
    const Fd place(::open(grant.path.c_str(), O_PATH | O_CLOEXEC));
    if (!place) continue;
    const uint64_t possible = is_folder(grant.path) ? ~uint64_t{0} : kRightsOfFiles;
    const PathRule rule{rights_of(grant.access) & possible & handled.file_rights, place.get()};
    must(::syscall(kAddRule, ruleset.get(), 1, &rule, 0), "let the sandbox use", grant.path);
  }
  must(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set up", "Landlock");
  must(::syscall(kRestrictSelf, ruleset.get(), 0), "set up", "Landlock");
}

bool filter_system_calls(bool internet) {
  constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint16_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  constexpr uint16_t kIfAtLeast = BPF_JMP | BPF_JGE | BPF_K;
  constexpr uint16_t kReturn = BPF_RET | BPF_K;
  constexpr uint32_t kOwnCalls = launch::machine::kElf | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
  constexpr uint32_t kFirstX32Call = 0x40000000;
  constexpr uint32_t kAllow = SECCOMP_RET_ALLOW;
  constexpr uint32_t kAbsent = SECCOMP_RET_ERRNO | ENOSYS;
  // Each is an operation, how far to skip if it holds and if not, and an operand.
  std::vector<sock_filter> code{
      // The other system-call tables would get round the rest.
      {kLoad, 0, 0, offsetof(seccomp_data, arch)},
      {kIfEqual, 0, 2, kOwnCalls},
      {kLoad, 0, 0, offsetof(seccomp_data, nr)},
      {kIfAtLeast, 0, 1, kFirstX32Call},
      {kReturn, 0, 0, kAbsent},

      {kIfEqual, 0, 4, SYS_ioctl},
      {kLoad, 0, 0, offsetof(seccomp_data, args) + sizeof(uint64_t)},
      {kIfEqual, 0, 1, TIOCSTI},
      {kReturn, 0, 0, SECCOMP_RET_ERRNO | EPERM},
      {kReturn, 0, 0, kAllow},

      // io_uring can make sockets too.
      {kIfEqual, 0, 1, kIoUringSetup},
      {kReturn, 0, 0, internet ? kAllow : kAbsent},

      {kIfEqual, 0, 4, SYS_socket},
      {kLoad, 0, 0, offsetof(seccomp_data, args)},
      {kIfEqual, 2, 0, AF_UNIX},
      {kIfEqual, 1, 0, AF_NETLINK},
      {kReturn, 0, 0, internet ? kAllow : SECCOMP_RET_ERRNO | ENETUNREACH},
      {kReturn, 0, 0, kAllow},
  };
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// A child tries first, since there is no way back from a namespace that proves useless, as
// Ubuntu's AppArmor makes them.
bool enter_namespaces(const std::vector<Mount>& mounts, bool keep_network) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      make_namespaces(mounts, keep_network);
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 1;
  if (child < 0 || ::waitpid(child, &status, 0) < 0 || status != 0) return false;
  make_namespaces(mounts, keep_network);
  return true;
}

}  // namespace envctl::sandbox
