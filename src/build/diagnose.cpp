#include "build/diagnose.hpp"

#include "base/process.hpp"

namespace envctl::build {
namespace {

constexpr size_t kLinesQuoted = 5;
// Longer lines are the commands themselves.
constexpr size_t kLongestMessage = 600;

using Lines = std::vector<std::string_view>;

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool is_tool_error(std::string_view line) {
  return line.size() < kLongestMessage && !line.starts_with("ninja: ") &&
         has_any(line, {": error: ", ": error #", "fatal error: ", "nvcc fatal", "nvcc error",
                        "ptxas fatal", "ptxas error", "undefined reference to", "ld: cannot find",
                        "CMake Error", "internal compiler error"});
}

// "NameError: …" at the margin, where a traceback ends.
bool is_exception(std::string_view line) {
  const std::string_view name = split_once(line, ":").first;
  return !contains(name, " ") && (name.ends_with("Error") || name.ends_with("Exception"));
}

std::string first_error(std::string_view output) {
  const Lines lines = split_lines(output);
  const auto quote = [&](Lines::const_iterator first, Lines::const_iterator last) {
    return quote_tail(fmt::format("{}", fmt::join(first, last, "\n")), kLinesQuoted);
  };
  const auto up_to = [](std::ptrdiff_t room) {
    return std::min<std::ptrdiff_t>(room, kLinesQuoted);
  };
  if (const auto found = std::ranges::find_if(lines, is_tool_error); found != lines.end()) {
    const auto is_chatter = [](std::string_view line) {
      return line.starts_with('[') || line.starts_with("ninja: ") || line.starts_with("Traceback");
    };
    return quote(found, std::find_if(found + 1, found + up_to(lines.end() - found), is_chatter));
  }
  // The last, since a setup script may print others that it went on from.
  if (const auto found = std::find_if(lines.rbegin(), lines.rend(), is_exception);
      found != lines.rend()) {
    const auto line = found.base() - 1;
    return quote(line, line + up_to(lines.end() - line));
  }
  return quote_tail(output, kLinesQuoted);
}

std::string_view advice(int status, std::string_view output) {
  if (status == 137 || has_any(output, {"Killed", "virtual memory exhausted", "out of memory"})) {
    return "it seems to have run out of memory: set ENVCTL_JOBS=1, or build within a job; ";
  }
  if (has_any(output, {"Network is unreachable", "failure in name resolution", "resolve host"})) {
    return "builds have no network, so everything that this build downloads must be in the lock; ";
  }
  if (contains(output, "No module named")) return "add the missing package to the project; ";
  if (contains(output, "no-compiler-in-the-lock")) return "add `cxx-compiler` to the project; ";
  if (contains(output, "CUDA_HOME environment variable is not set")) {
    return "it needs a CUDA build of torch, and `cuda-compiler` in the project; ";
  }
  return "";
}

}  // namespace

Error step_failure(std::string_view program, int status, std::string_view output, const Path& log) {
  const std::string text =
      fmt::format("{} failed with status {}{}", program, status, first_error(output));
  if (auto full = full_disk_in(output, text))
    return std::move(*full).hint(
        "set TMPDIR to a directory with more free space; the full log is `{}`", log);
  return Error("{}", text).hint("{}the full log is `{}`", advice(status, output), log);
}

}  // namespace envctl::build
