#include "build/offline.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <future>

namespace envctl::build {
namespace {

// Binds the calling thread and what it starts, for good.
void forbid_internet_sockets() {
  constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint16_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  constexpr uint16_t kReturn = BPF_RET | BPF_K;
  // Each is an operation, how far to skip if it holds and if not, and an operand.
  std::array<sock_filter, 9> code{{
      {kLoad, 0, 0, offsetof(seccomp_data, arch)},
      {kIfEqual, 0, 6, AUDIT_ARCH_X86_64},
      {kLoad, 0, 0, offsetof(seccomp_data, nr)},
      {kIfEqual, 0, 4, SYS_socket},
      {kLoad, 0, 0, offsetof(seccomp_data, args)},
      {kIfEqual, 1, 0, AF_INET},
      {kIfEqual, 0, 1, AF_INET6},
      {kReturn, 0, 0, SECCOMP_RET_ERRNO | ENETUNREACH},
      {kReturn, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program{code.size(), code.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) {
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  }
}

}  // namespace

Outcome run_offline(const Command& command) {
  return std::async(std::launch::async,
                    [&] {
                      forbid_internet_sockets();
                      return run(command);
                    })
      .get();
}

}  // namespace envctl::build
