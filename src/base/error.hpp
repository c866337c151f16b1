// The one error family. Library code throws it; only the command line prints it.
//
// Wording: a message is lower case with no final stop, names the file or package, and puts
// literals in backticks. The hint is the next step, written as something that the user can do.
#pragma once

#include <cerrno>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/path.hpp"

namespace envctl {

class Error : public std::exception {
 public:
  /// What callers may act on. No code looks for words in a message.
  enum class Kind {
    failed,
    usage,         ///< A wrong command line, which has its own exit status.
    newer_format,  ///< A file that a later envctl wrote.
    outage,        ///< An index is down or refuses the login, or a disk is full.
    wrong_hash,    ///< A file is not the locked one, or is cut off.
    // These two end an installation from deep inside it. The installer makes a verdict of them.
    missing_file,
    failed_build,
  };

  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : message_(fmt::format(format, std::forward<Args>(args)...)) {}

  /// Sets the next step: `throw Error("…").hint("…")`.
  template <typename... Args>
  Error&& hint(fmt::format_string<Args...> format, Args&&... args) && {
    hint_ = fmt::format(format, std::forward<Args>(args)...);
    return std::move(*this);
  }

  Error&& with_kind(Kind kind) && {
    kind_ = kind;
    return std::move(*this);
  }
  Error&& usage() && { return std::move(*this).with_kind(Kind::usage); }

  /// Names the package or profile that is at fault, so that its line in a file can be shown.
  Error&& about(std::string name) && {
    subject_ = std::move(name);
    return std::move(*this);
  }

  /// Says what was under way, while the error travels up: "CONTEXT: MESSAGE".
  void add_context(std::string_view context) {
    message_ = fmt::format("{}: {}", context, message_);
  }

  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& next_step() const { return hint_; }
  Kind kind() const { return kind_; }
  const std::string& subject() const { return subject_; }
  /// The errno behind it, or 0.
  int code() const { return code_; }

 private:
  friend Error os_error(std::string_view action, const Path& path, int code);

  std::string message_;
  std::string hint_;
  std::string subject_;
  int code_ = 0;
  Kind kind_ = Kind::failed;
};

/// "cannot ACTION `PATH`: REASON", with a hint for the causes that clusters are known for.
Error os_error(std::string_view action, const Path& path, int code = errno);

/// An outage with this message, if another program's words tell of a full disk or quota.
std::optional<Error> full_disk_in(std::string_view said, std::string_view message);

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
