#include "ops/tasks.hpp"

#include "launch/project_variables.hpp"

namespace envctl::ops {
namespace {

struct ShellText {
  std::string text;
  /// Whether it is one program with its arguments.
  bool is_simple = true;
  /// What it ends in, if further words would not clearly be its program's arguments.
  std::string ending;
  /// Whether it has `$1`, `$@` or the like.
  bool places_arguments = false;
};

bool ends_in_here_document(std::string_view script) {
  const auto lines = split_lines(script);
  return lines.size() > 1 && std::ranges::any_of(lines, [&](std::string_view line) {
           return contains(split_once(line, "<<").second, trim(lines.back()));
         });
}

// Fills in `{project}` as one word, whichever quotes it stands in, and drops a last comment.
ShellText prepare(std::string_view rest, const Path& project) {
  ShellText result;
  std::string quote;
  size_t after_separator = 0;
  while (!rest.empty()) {
    if (rest.starts_with(launch::kProjectMark)) {
      result.text += quote + shell_quote(project.native()) + quote;
      rest.remove_prefix(launch::kProjectMark.size());
      continue;
    }
    const std::string_view next = rest.substr(0, rest[0] == '\\' && quote != "'" ? 2 : 1);
    const bool starts_word =
        result.text.empty() || std::isspace(static_cast<unsigned char>(result.text.back())) != 0;
    if (quote.empty() && next == "#" && starts_word) {
      rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
      continue;
    }
    if (next == "$" && quote != "'")
      result.places_arguments |=
          rest.find_first_of("@*123456789") == (rest.starts_with("${") ? 2 : 1);
    if (next == quote) {
      quote.clear();
    } else if (quote.empty() && (next == "'" || next == "\"")) {
      quote = next;
    } else if (quote.empty() && contains(";&|(\n", next)) {
      result.is_simple = false;
      const bool is_or = rest.starts_with("||") || result.text.ends_with('|');
      if (next == "|" || next == ";" || rest.starts_with("&&"))
        result.ending = next == "|" && !is_or ? "a pipe" : "";
      if (next == ";" || next == "&") after_separator = result.text.size() + 1;
    }
    result.text += next;
    rest.remove_prefix(next.size());
  }
  if (after_separator > 0 && trim(std::string_view(result.text).substr(after_separator)).empty())
    result.ending = fmt::format("`{}`", result.text[after_separator - 1]);
  result.text = trim(result.text);
  if (glob_match_any(Strings{"(**)", "**; }", "**; done", "**\ndone", "**; fi", "**\nfi", "**esac"},
                     result.text))
    result.ending = "a loop or a group of commands";
  if (ends_in_here_document(result.text)) result.ending = "a here-document";
  return result;
}

}  // namespace

Strings task_command(const std::string& text, const Strings& call, const Path& project) {
  const auto [script, is_simple, ending, places_arguments] = prepare(text, project);
  const bool appends = call.size() > 1 && !places_arguments;
  if (appends && !ending.empty()) {
    throw Error("the task `{}` ends in {}, so it is not clear which program gets `{}`", call[0],
                ending, call[1])
        .hint("write `\"$@\"` in the task where its arguments go");
  }
  // With `exec`, the signals that Slurm sends reach the program rather than a shell. `env` takes
  // the assignments that may come first.
  const std::string_view first = split_once(script, " ").first;
  const bool is_builtin =
      contains(Strings{"", ".", ":", "!", "cd", "command", "eval", "exec", "exit", "export", "set",
                       "time", "type", "ulimit", "umask", "unset"},
               first);
  const char* start = !is_simple || is_builtin ? "" : contains(first, "=") ? "exec env " : "exec ";
  Strings command{"/bin/sh", "-c",
                  fmt::format("cd {} || exit\n{}{}{}", shell_quote(project.native()), start, script,
                              appends ? " \"$@\"" : "")};
  command.insert(command.end(), call.begin(), call.end());
  return command;
}

}  // namespace envctl::ops
