// A command is described as data, from which the parser, the help and the shell completions are
// all made. Only parse.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/console.hpp"

namespace envctl::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kUsage = 2;

/// What an option or an operand takes. A plain string, such as "VERSION", converts to one of text.
struct Value {
  Value(const char* shown = "", bool path = false) : name(shown), is_path(path) {}

  std::string name;  ///< As the help shows it.
  bool is_path;      ///< Then it must not be empty, and a leading `~` is expanded.
};

inline Value path_value(const char* name) {
  return {name, true};
}

struct Option {
  std::string name;  ///< "--prefix", or "-r,--requirements".
  Value value;       ///< "" for a switch.
  std::string help;
  bool repeatable = false;

  bool is_switch() const { return value.name.empty(); }
};

/// "--requirements" for "-r,--requirements".
inline std::string long_name(const Option& option) {
  return option.name.substr(option.name.find("--"));
}

struct Operands {
  static constexpr size_t kAny = SIZE_MAX;

  Value value;
  std::string help;
  size_t least = 0;
  size_t most = 0;
  /// Options end at the first operand, as for `run CMD…`.
  bool end_options = false;
};

/// What the user typed. Options go by their long name.
struct Arguments {
  std::map<std::string, Strings> options;
  Strings operands;

  bool has(const std::string& name) const { return options.contains(name); }
  Strings values(const std::string& name) const { return has(name) ? options.at(name) : Strings(); }
  std::optional<std::string> value(const std::string& name) const {
    return has(name) ? std::optional(options.at(name).back()) : std::nullopt;
  }
};

/// The headings of `envctl --help`, in order.
enum class Group { daily, diagnose, cluster, catalogue };

struct CommandSpec {
  std::string name;
  Group group = Group::daily;
  std::string summary;
  Operands operands;
  std::vector<Option> options;
  Strings examples;
  /// Returns the exit status. Unset for a command that only holds subcommands.
  std::function<int(const Arguments&, Console&)> action;
  std::vector<CommandSpec> subcommands;
  /// Another name that it answers to.
  std::string alias;
};

/// One for each file of commands/, ordered by group and name.
std::vector<CommandSpec> all_commands();

/// Parses the command line and runs one of `commands`. Throws an Error for bad usage.
int dispatch(const std::vector<CommandSpec>& commands, const Strings& words, Console& console);

}  // namespace envctl::cli
