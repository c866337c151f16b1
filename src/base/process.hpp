#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/path.hpp"
#include "base/text.hpp"
#include "base/variables.hpp"

namespace envctl {

struct Command {
  /// The program, looked up on this process's PATH unless it has a slash, and its arguments.
  Strings argv;
  /// The child's whole environment; this process's own if unset.
  std::optional<Variables> variables;
  Path folder;
  /// Its standard input. A child never reads the user's terminal.
  std::string input;
  /// If set, this is its standard input instead.
  int input_fd = -1;
  /// If set, its standard output goes here instead of being collected.
  int output_fd = -1;
  /// If set, both outputs are appended to this file instead of being collected.
  Path log;
  /// Its standard error goes to ours, as it is written.
  bool show_errors = false;
  /// No process that it starts outlives it, or envctl. If it cannot start, its status is 127.
  bool supervised = false;
  /// Ends a supervised command early.
  std::stop_token stop;
};

struct Outcome {
  /// The exit status, or 128 plus the signal that ended it.
  int status = 0;
  std::string out;
  std::string err;

  bool ok() const { return status == 0; }
};

/// Runs a command to its end. Throws only if it cannot start. It is killed if envctl dies.
Outcome run(const Command& command);
/// The standard output of a command that must succeed; the error quotes its last words.
std::string output_of(const Command& command);

/// From now on, `watcher` is told of each command, on the thread that starts it.
void watch_commands(std::function<void(const Strings&)> watcher);

std::optional<Path> find_program(std::string_view name);
/// The last `count` lines that hold text, each on a new, indented line, for quoting in an error.
std::string quote_tail(std::string_view output, size_t count = 6);

}  // namespace envctl
