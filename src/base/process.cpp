#include "base/process.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/arch.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/supervisor.hpp"

namespace envctl {
namespace {

// Nameless files rather than pipes: nothing can fill up and block, and a daemon that the child
// leaves behind cannot keep us waiting.
Fd nameless_file() {
  // Newer than the oldest headers that we build with.
  constexpr long kMemfdCreate = kHostArch == Arch::x86_64 ? 319 : 279;
  if (Fd fd(static_cast<int>(::syscall(kMemfdCreate, "envctl", 1))); fd) return fd;
  const TempFolder folder;
  return open_file(folder.path() / "io", O_RDWR | O_CREAT, 0600);
}

std::string contents_of(const Fd& fd) {
  const Path name = "a child's output";
  std::string text(file_size(fd, name), '\0');
  ::lseek(fd.get(), 0, SEEK_SET);
  text.resize(read_full(fd, text, name));
  return text;
}

std::vector<char*> pointers_to(const Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& each : strings) pointers.push_back(const_cast<char*>(each.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

struct Start {
  const char* program;
  char* const* argv;
  char* const* envp;
  const char* folder;
  int in, out, err;
};

// Returns only on failure, with errno set.
void exec_in_child(const Start& start) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::signal(SIGPIPE, SIG_DFL);
  if (::dup2(start.in, 0) < 0 || ::dup2(start.out, 1) < 0 || ::dup2(start.err, 2) < 0) return;
  if (*start.folder != '\0' && ::chdir(start.folder) != 0) return;
  // A program that we have just written is busy while another thread's new child has it open.
  for (int tries = 0; tries < 100; ++tries) {
    ::execve(start.program, start.argv, start.envp);
    if (errno != ETXTBSY) return;
    ::usleep(10'000);
  }
}

pid_t spawn_supervised(const Start& start) {
  const pid_t child = start_supervised([&] {
    exec_in_child(start);
    ::dprintf(2, "cannot start `%s`: %m\n", start.program);
    ::_exit(127);
  });
  if (child < 0) throw os_error("start", start.program);
  return child;
}

// vfork, because copying the page tables of a process with mapped archives is slow.
pid_t spawn(const Start& start) {
  volatile int failure = 0;
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn can set no death signal or folder
  const pid_t child = ::vfork();
  if (child == 0) {
    exec_in_child(start);
    failure = errno;
    ::_exit(127);
  }
  if (child < 0) throw os_error("start", start.program);
  if (failure != 0) {
    ::waitpid(child, nullptr, 0);
    throw os_error("start", start.program, failure);
  }
  return child;
}

int exit_status_of(pid_t child, const Path& program, const std::stop_token& stop) {
  siginfo_t end{};
  {
    // The child is reaped only afterwards, so that its number is still its own.
    const std::stop_callback on_stop(stop, [&] { ::kill(child, SIGTERM); });
    while (::waitid(P_PID, child, &end, WEXITED | WNOWAIT) < 0) {
      if (errno != EINTR) throw os_error("wait for", program);
    }
  }
  ::waitpid(child, nullptr, 0);
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

std::function<void(const Strings&)>& command_watcher() {
  static std::function<void(const Strings&)> watcher;
  return watcher;
}

}  // namespace

void watch_commands(std::function<void(const Strings&)> watcher) {
  command_watcher() = std::move(watcher);
}

Outcome run(const Command& command) {
  if (command_watcher()) command_watcher()(command.argv);
  const std::string& name = command.argv.at(0);
  const std::optional<Path> program = contains(name, "/") ? fs::absolute(name) : find_program(name);
  if (!program)
    throw Error("cannot find `{}` on PATH", name).hint("install it, or load its module");

  Strings settings;
  for (const auto& [key, value] : command.variables ? *command.variables : current_variables()) {
    settings.push_back(key + "=" + value);
  }
  const Fd in = nameless_file();
  write_all(in, command.input, "a child's input");
  ::lseek(in.get(), 0, SEEK_SET);
  const bool logged = !command.log.empty();
  const Fd out = logged ? open_file(command.log, O_WRONLY | O_CREAT | O_APPEND) : nameless_file();
  const Fd err = logged ? Fd() : nameless_file();

  const int errors = command.show_errors ? STDERR_FILENO : logged ? out.get() : err.get();
  const pid_t child = (command.supervised ? spawn_supervised : spawn)(
      {program->c_str(), pointers_to(command.argv).data(), pointers_to(settings).data(),
       command.folder.c_str(), command.input_fd >= 0 ? command.input_fd : in.get(),
       command.output_fd >= 0 ? command.output_fd : out.get(), errors});

  Outcome outcome{.status = exit_status_of(child, *program, command.stop)};
  if (!logged) {
    outcome.out = contents_of(out);
    outcome.err = contents_of(err);
  }
  return outcome;
}

std::string output_of(const Command& command) {
  Outcome outcome = run(command);
  if (!outcome.ok()) {
    throw Error("`{}` failed with status {}{}", command.argv[0], outcome.status,
                quote_tail(outcome.err.empty() ? outcome.out : outcome.err));
  }
  return std::move(outcome.out);
}

std::optional<Path> find_program(std::string_view name) {
  const std::string search = variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(search, ':')) {
    const Path candidate = Path(std::string(folder)) / std::string(name);
    if (is_file(candidate) && ::access(candidate.c_str(), X_OK) == 0)
      return fs::absolute(candidate);
  }
  return std::nullopt;
}

std::string quote_tail(std::string_view output, size_t count) {
  std::vector<std::string_view> lines = split_lines(output);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  std::string quoted;
  for (const std::string_view line : std::span(lines).last(std::min(count, lines.size()))) {
    quoted += fmt::format("\n  | {}", line.substr(0, 300));
  }
  return quoted;
}

}  // namespace envctl
