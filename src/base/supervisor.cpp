#include "base/supervisor.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace envctl {
namespace {

// All of this runs in the fork of a process with threads, so it keeps to the C library.

template <typename Visit>
void for_each_number_in(const char* folder, Visit visit) {
  DIR* stream = ::opendir(folder);
  if (stream == nullptr) return;
  while (const dirent* entry = ::readdir(stream)) {
    const auto number = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (number > 0) visit(number, ::dirfd(stream));
  }
  ::closedir(stream);
}

pid_t parent_of_process(pid_t process) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/stat", process);
  const int file = ::open(text.data(), O_RDONLY);
  if (file < 0) return 0;
  const ssize_t length = ::read(file, text.data(), text.size() - 1);
  ::close(file);
  // "PID (NAME) STATE PARENT …", where NAME may hold anything.
  const char* name_end = length > 0 ? std::strrchr(text.data(), ')') : nullptr;
  return name_end != nullptr ? static_cast<pid_t>(std::strtol(name_end + 3, nullptr, 10)) : 0;
}

// The children of a killed child become ours, and go in the next round.
void kill_descendants() {
  while (::waitpid(-1, nullptr, WNOHANG) >= 0) {
    for_each_number_in("/proc", [](pid_t process, int) {
      if (parent_of_process(process) == ::getpid()) ::kill(process, SIGKILL);
    });
    ::usleep(2000);
  }
}

int wait_for_command(pid_t command, const sigset_t& signals) {
  for (int signal = 0; ::sigwait(&signals, &signal) == 0;) {
    if (signal != SIGCHLD) {
      ::kill(command, SIGKILL);
      return 128 + signal;
    }
    int status = 0;
    while (const pid_t ended = ::waitpid(-1, &status, WNOHANG)) {
      if (ended < 0) return 1;
      if (ended == command) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
  }
  return 1;
}

[[noreturn]] void supervise(pid_t owner, const std::function<void()>& exec, const sigset_t& signals,
                            const sigset_t& usual_mask) {
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (::getppid() != owner) ::_exit(1);
  const pid_t command = ::fork();
  if (command < 0) ::_exit(126);
  if (command == 0) {
    ::sigprocmask(SIG_SETMASK, &usual_mask, nullptr);
    exec();
  }
  // The command stays in envctl's group, for Ctrl-Z. We must outlive a `kill -9` of that group, and
  // a `pkill -9 envctl`.
  ::setpgid(0, 0);
  ::prctl(PR_SET_NAME, "supervisor");
  for_each_number_in("/proc/self/fd", [](int file, int listing) {
    if (file != listing) ::close(file);
  });
  const int status = wait_for_command(command, signals);
  kill_descendants();
  ::_exit(status);
}

}  // namespace

pid_t start_supervised(const std::function<void()>& exec) {
  sigset_t signals, usual_mask;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM}) ::sigaddset(&signals, signal);
  // Ctrl-C and a hang-up end envctl unless it ignores them, and we then get SIGTERM.
  sigset_t blocked = signals;
  for (const int signal : {SIGINT, SIGHUP, SIGQUIT}) ::sigaddset(&blocked, signal);
  const pid_t owner = ::getpid();
  ::pthread_sigmask(SIG_BLOCK, &blocked, &usual_mask);
  const pid_t supervisor = ::fork();
  if (supervisor == 0) supervise(owner, exec, signals, usual_mask);
  ::pthread_sigmask(SIG_SETMASK, &usual_mask, nullptr);
  return supervisor;
}

}  // namespace envctl
