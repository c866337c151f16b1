#include "cli/console.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/process.hpp"
#include "base/url.hpp"
#include "base/variables.hpp"

namespace envctl::cli {
namespace {

using namespace std::chrono_literals;

void to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

Console::Console()
    : terminal_(::isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb"),
      colour_(terminal_ && !variable("NO_COLOR")) {}

void Console::print(std::string_view data) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  if (std::fwrite(data.data(), 1, data.size(), stdout) != data.size() || std::fflush(stdout) != 0) {
    throw os_error("write to", "standard output");
  }
}

void Console::print_aside(std::string_view text) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  to_stderr(text);
}

void Console::print_table(const std::vector<Strings>& rows) {
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Strings& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += fmt::format("{:<{}}", row[i], widths[i] + 2);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  print(text);
}

void Console::print_error(const Error& error) {
  std::string text = fmt::format("{} {}\n", paint("1;31", "error:"), error.what());
  if (!error.next_step().empty()) {
    text += fmt::format("{} {}\n", paint("1;36", "hint:"), error.next_step());
  }
  print_aside(text);
}

void Console::set_volume(Volume volume) {
  volume_ = volume;
  if (volume != Volume::verbose) return;
  watch_commands([this](const Strings& argv) {
    Strings words;
    for (const std::string& each : argv)
      words.push_back(contains(each, "\n") ? "SCRIPT" : shell_quote(redact(each)));
    print_aside(fmt::format("[{:.2f} s] {}\n",
                            std::chrono::duration<double>(Clock::now() - start_).count(),
                            fmt::join(words, " ")));
  });
}

void Console::note(std::string_view text) {
  if (volume_ == Volume::quiet) return;
  print_aside(fmt::format("{}\n", text));
}

void Console::warn(std::string_view text) {
  print_aside(fmt::format("{} {}\n", paint("1;33", "warning:"), text));
}

void Console::begin(std::string_view title, uint64_t total, Unit unit) {
  const std::lock_guard lock(mutex_);
  title_ = title;
  total_ = total;
  done_ = 0;
  unit_ = unit;
  next_update_ = Clock::now();
  show_progress();
}

void Console::advance(uint64_t amount) {
  const std::lock_guard lock(mutex_);
  done_ += amount;
  if (!title_.empty() && Clock::now() >= next_update_) show_progress();
}

void Console::update(std::string_view title, uint64_t done, uint64_t total) {
  const std::lock_guard lock(mutex_);
  const bool changed = title != title_ || done != done_ || total != total_;
  title_ = title;
  done_ = done;
  total_ = total;
  // Minutes may pass until the next update, so a terminal gets each one.
  if (changed && (terminal_ || (done != 0 && Clock::now() >= next_update_))) show_progress();
}

void Console::end() {
  const std::lock_guard lock(mutex_);
  erase_bar();
  title_.clear();
}

std::string Console::paint(std::string_view colour, std::string_view text) const {
  return colour_ ? fmt::format("\033[{}m{}\033[0m", colour, text) : std::string(text);
}

void Console::erase_bar() {
  if (std::exchange(bar_shown_, false)) to_stderr("\r\033[K");
}

void Console::show_progress() {
  if (volume_ == Volume::quiet) return;
  constexpr uint64_t kBarWidth = 24;
  const auto amount = [&](uint64_t count) {
    return unit_ == Unit::bytes ? human_bytes(count) : std::to_string(count);
  };
  const uint64_t done = total_ == 0 ? done_ : std::min(done_, total_);
  std::string figures;
  if (total_ != 0) figures = fmt::format("{} of {}", amount(done), amount(total_));
  if (unit_ == Unit::files && total_ + done != 0) {
    figures = total_ != 0 ? figures + " files" : counted(done, "file");
  }
  next_update_ = Clock::now() + (terminal_ ? 100ms : 10s);
  if (!terminal_) {
    const std::string line =
        done == 0 || figures.empty() ? title_ + "\n" : fmt::format("{}: {}\n", title_, figures);
    if (std::exchange(last_line_, line) != line) to_stderr(line);
    return;
  }
  std::string bar;
  if (total_ != 0) {
    bar = fmt::format("[{:<{}}]", std::string(done * kBarWidth / total_, '='), kBarWidth);
  }
  // With wrapping turned off, a narrow terminal cuts the line instead of scrolling.
  to_stderr(fmt::format("\r\033[K\033[?7l{} {} {}\033[?7h", title_, paint("36", bar), figures));
  bar_shown_ = true;
}

}  // namespace envctl::cli
