// Runs a program under ptrace, and harms it at a chosen system call.
//
//   saboteur kill N PROGRAM...     SIGKILL just before its Nth change to the file system
//   saboteur full N ERRNO PROG...  from its Nth call that needs room on, all such calls fail
//   saboteur bare 0 PROGRAM...     a file system with no flock, hard links, reflinks or symlinks
//   saboteur landlock N PROG...    a kernel whose Landlock is of version N
//
// With N = 0 nothing is killed or filled. The last line on stderr is "calls: COUNT". Calls are
// counted over all threads, which strace's injection cannot do; child processes are left alone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct user_regs_struct Registers;

static int is_regular_file(pid_t thread, unsigned long long fd) {
  char path[64];
  struct stat status;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, (int)fd);
  return fd > 2 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int needs_room(pid_t thread, const Registers* call) {
  switch (call->orig_rax) {
    case SYS_open: return (call->rsi & O_CREAT) != 0;
    case SYS_openat: return (call->rdx & O_CREAT) != 0;
    case SYS_write: case SYS_pwrite64: case SYS_writev: case SYS_sendfile: case SYS_fsync:
    case SYS_fallocate: return is_regular_file(thread, call->rdi);
    case SYS_mkdir: case SYS_mkdirat: case SYS_link: case SYS_linkat: case SYS_copy_file_range:
      return 1;
    default: return 0;
  }
}

static int changes_files(pid_t thread, const Registers* call) {
  switch (call->orig_rax) {
    case SYS_rename: case SYS_renameat: case SYS_renameat2: case SYS_unlink: case SYS_unlinkat:
    case SYS_rmdir: case SYS_utimensat: case SYS_fchmod: case SYS_fchmodat: return 1;
    default: return needs_room(thread, call);
  }
}

// The error that a bare file system gives for this call, or 0.
static int refusal(const Registers* call) {
  switch (call->orig_rax) {
    case SYS_flock: return ENOSYS;
    case SYS_fcntl:
      return call->rsi == F_SETLK || call->rsi == F_SETLKW || call->rsi == F_OFD_SETLK ||
             call->rsi == F_OFD_SETLKW ? ENOLCK : 0;
    case SYS_link: case SYS_linkat: case SYS_symlink: case SYS_symlinkat: return EPERM;
    case SYS_ioctl: return (unsigned)call->rsi == FICLONE ? EOPNOTSUPP : 0;
    case SYS_copy_file_range: return EXDEV;
    default: return 0;
  }
}

static const char* mode;
static long chosen, calls;
static int full_error;

static void on_entry(pid_t process, pid_t thread) {
  Registers call;
  // On the way in, the kernel has put -ENOSYS where the result will be.
  if (ptrace(PTRACE_GETREGS, thread, 0, &call) != 0 || (long)call.rax != -ENOSYS) return;
  int error = 0;
  if (strcmp(mode, "kill") == 0) {
    if (changes_files(thread, &call) && ++calls == chosen) kill(process, SIGKILL);
  } else if (strcmp(mode, "full") == 0) {
    if (needs_room(thread, &call) && ++calls >= chosen && chosen != 0) error = full_error;
  } else if (strcmp(mode, "landlock") == 0) {
    if (call.orig_rax == 444 && call.rdx == 1) error = chosen == 0 ? ENOSYS : -chosen;
  } else {
    error = refusal(&call);
    calls += error != 0;
  }
  if (error == 0) return;
  call.orig_rax = -1;
  call.rax = -error;
  ptrace(PTRACE_SETREGS, thread, 0, &call);
}

int main(int argc, char** argv) {
  if (argc < 4) return 125;
  mode = argv[1];
  chosen = atol(argv[2]);
  argv += 3;
  if (strcmp(mode, "full") == 0) full_error = atoi(*argv++);
  const pid_t process = fork();
  if (process == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execv(argv[0], argv);
    perror(argv[0]);
    _exit(125);
  }
  int status = 0;
  for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) {
      if (thread == process) break;
      continue;
    }
    int signal = WSTOPSIG(status);
    if (signal == SIGTRAP) {
      ptrace(PTRACE_SETOPTIONS, thread, 0,
             PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    }
    if (signal == (SIGTRAP | 0x80)) on_entry(process, thread);
    if ((signal & 0x7f) == SIGTRAP || signal == SIGSTOP) signal = 0;
    ptrace(PTRACE_SYSCALL, thread, 0, signal);
  }
  fprintf(stderr, "calls: %ld\n", calls);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
