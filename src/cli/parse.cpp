#include <CLI/CLI.hpp>

#include "base/files.hpp"
#include "cli/help.hpp"

namespace envctl::cli {
namespace {

Error usage_error(std::string_view message, const std::string& path,
                  const std::optional<std::string>& suggestion = std::nullopt) {
  if (suggestion) return Error("{}", message).hint("did you mean `{}`?", *suggestion).usage();
  return Error("{}", message).hint("see `{} --help`", path).usage();
}

// Where the words for the command itself end, and those for the program that it starts begin.
size_t end_of_options(const CommandSpec& command, std::span<const std::string> words) {
  size_t at = 0;
  while (at < words.size() && words[at].starts_with('-') && words[at] != "--") {
    const auto takes_value = [&](const Option& option) {
      return !option.value.empty() && contains(split(option.name, ','), words[at]);
    };
    at += std::ranges::any_of(command.options, takes_value) ? 2 : 1;
  }
  return std::min(at, words.size());
}

void check_operands(const CommandSpec& command, const Strings& given, const std::string& path) {
  if (given.size() < command.operands.least) {
    throw usage_error(fmt::format("`{}` needs {}", path, command.operands.name), path);
  }
  if (given.size() > command.operands.most) {
    throw usage_error(fmt::format("unexpected argument `{}`", given[command.operands.most]), path);
  }
}

// An empty path, as from an unset variable, would mean the current directory.
void read_paths(std::string_view kind, Strings& values, std::string_view what,
                const std::string& path) {
  if (!contains(Strings{"DIR", "FILE", "FILE DIR", "PATH", "PYTHON"}, kind)) return;
  for (std::string& value : values) {
    if (trim(value).empty())
      throw usage_error(fmt::format("`{}` is given an empty path", what), path);
    value = expand_home(value).native();
  }
}

int run_command(const CommandSpec& command, std::span<const std::string> words,
                const std::string& path, Console& console) {
  CLI::App app(command.summary, path);
  app.allow_extras();
  Arguments arguments;
  Strings names;
  for (const Option& option : command.options) {
    names.push_back(long_name(option));
    if (option.value.empty()) {
      app.add_flag(option.name, option.help)->disable_flag_override();
      continue;
    }
    app.add_option(option.name, CLI::callback_t(), option.help)
        ->type_name(option.value)
        ->expected(1)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  if (command.operands.most > 0) {
    app.add_option(replace_all(command.operands.name, " ", "-"), CLI::callback_t(),
                   command.operands.help)
        ->expected(0, CLI::detail::expected_max_vector_size)
        ->allow_extra_args();
  }

  const size_t own = command.operands.end_options ? end_of_options(command, words) : words.size();
  // CLI11 takes `--prefix=` for `--prefix`, and would give it the next word.
  for (const std::string& word : words.first(own)) {
    if (word == "--") break;
    if (!word.starts_with("--") || word.find('=') != word.size() - 1) continue;
    throw usage_error(fmt::format("`{}` has no value", word), path);
  }
  try {
    app.parse(Strings(words.rend() - static_cast<ptrdiff_t>(own), words.rend()));
  } catch (const CLI::CallForHelp&) {
    console.print(help_for(command, path));
    return kDone;
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what(), path);
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    throw usage_error(fmt::format("unexpected argument `{}`", word), path,
                      closest(split_once(word, "=").first, names));
  }

  for (const Option& option : command.options) {
    Strings values = app.get_option(long_name(option))->results();
    if (values.size() > 1 && !option.value.empty() && !option.repeatable) {
      throw usage_error(fmt::format("`{}` is given twice", long_name(option)), path);
    }
    read_paths(option.value, values, long_name(option), path);
    if (!values.empty()) arguments.options[long_name(option)] = values;
  }
  if (command.operands.end_options) {
    const bool separated = own < words.size() && words[own] == "--";
    arguments.operands.assign(words.begin() + static_cast<ptrdiff_t>(own + (separated ? 1 : 0)),
                              words.end());
  } else if (command.operands.most > 0) {
    arguments.operands = app.get_options().back()->results();
  }
  check_operands(command, arguments.operands, path);
  read_paths(command.operands.name, arguments.operands, path, path);
  return command.action(arguments, console);
}

int choose(const std::vector<CommandSpec>& commands, std::span<const std::string> words,
           const std::string& path, Console& console) {
  if (words.empty()) {
    console.print_aside(overview(commands, path));
    return kUsage;
  }
  if (words[0] == "help" && words.size() > 1) {
    Strings asking(words.begin() + 1, words.end());
    asking.emplace_back("--help");
    return choose(commands, asking, path, console);
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    console.print(overview(commands, path));
    return kDone;
  }
  if (words[0] == "install" || words[0] == "uninstall") {
    throw usage_error(fmt::format("unknown command `{}`", words[0]), path,
                      words[0] == "install" ? "add" : "remove");
  }
  Strings names;
  for (const CommandSpec& command : commands) {
    names.push_back(command.name);
    if (command.name != words[0]) continue;
    const std::string longer = path + " " + command.name;
    return command.action ? run_command(command, words.subspan(1), longer, console)
                          : choose(command.subcommands, words.subspan(1), longer, console);
  }
  throw usage_error(fmt::format("unknown command `{}`", words[0]), path, closest(words[0], names));
}

}  // namespace

int dispatch(const Strings& words, Console& console) {
  if (!words.empty() && (words[0] == "--version" || words[0] == "-V")) {
    console.print("envctl " ENVCTL_VERSION "\n");
    return kDone;
  }
  return choose(all_commands(), words, "envctl", console);
}

}  // namespace envctl::cli
