// The one error family. Library code throws it; only the command line prints it.
//
// Wording: a message is lower case with no final stop, names the file or package, and puts
// literals in backticks. The hint is the next step, written as something that the user can do.
#pragma once

#include <cerrno>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "base/path.hpp"

namespace envctl {

class Error : public std::exception {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : message_(fmt::format(format, std::forward<Args>(args)...)) {}

  /// Sets the next step: `throw Error("…").hint("…")`.
  template <typename... Args>
  Error&& hint(fmt::format_string<Args...> format, Args&&... args) && {
    hint_ = fmt::format(format, std::forward<Args>(args)...);
    return std::move(*this);
  }

  /// Marks a wrong command line, which has its own exit status.
  Error&& usage() && {
    usage_ = true;
    return std::move(*this);
  }

  /// Says what was under way, while the error travels up: "CONTEXT: MESSAGE".
  void add_context(std::string_view context) {
    message_ = fmt::format("{}: {}", context, message_);
  }

  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& next_step() const { return hint_; }
  bool is_usage() const { return usage_; }
  /// The errno behind it, or 0.
  int code() const { return code_; }

 private:
  friend Error os_error(std::string_view action, const Path& path, int code);

  std::string message_;
  std::string hint_;
  int code_ = 0;
  bool usage_ = false;
};

/// "cannot ACTION `PATH`: REASON", with a hint for the causes that clusters are known for.
Error os_error(std::string_view action, const Path& path, int code = errno);

/// Runs `work`, adding `context` to an Error that it throws.
template <typename Work>
auto with_context(std::string_view context, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (Error& error) {
    error.add_context(context);
    throw;
  }
}

/// The exception being handled as an Error, whichever library threw it.
Error current_error();

}  // namespace envctl
