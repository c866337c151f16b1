#include "base/relay.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace envctl {

Relay::Relay() {
  ::signal(SIGCHLD, SIG_DFL);
  ::sigfillset(&all_);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigdelset(&all_, signal);
  ::pthread_sigmask(SIG_BLOCK, &all_, &usual_);
}

void Relay::continue_in_child(const std::function<void()>& after) const {
  const pid_t child = ::fork();
  if (child < 0) throw os_error("start", "the command");
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::sigprocmask(SIG_SETMASK, &usual_, nullptr);
    return;
  }
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t sent{};
    // The terminal's own signals have reached the child too.
    if (::sigwaitinfo(&all_, &sent) > 0 && sent.si_code <= 0) ::kill(child, sent.si_signo);
  }
  if (after) after();
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace envctl
