#include <CLI/CLI.hpp>

#include "base/files.hpp"
#include "cli/command.hpp"
#include "cli/locate.hpp"
#include "cli/version.hpp"

namespace envctl::cli {
namespace {

constexpr std::array kHeadings{"Environments", "Diagnosis and maintenance", "Clusters",
                               "Catalogue"};
constexpr const char* kSurplus = "surplus";

Error usage_error(std::string_view message, const std::string& path,
                  const std::optional<std::string>& suggestion = std::nullopt) {
  if (suggestion) return Error("{}", message).hint("did you mean `{}`?", *suggestion).usage();
  return Error("{}", message).hint("see `{} --help`", path).usage();
}

// "envctl manifest add".
std::string path_of(const CLI::App& app) {
  const CLI::App* parent = app.get_parent();
  return parent == nullptr ? app.get_name() : path_of(*parent) + " " + app.get_name();
}

std::string name_of(const Operands& operands) {
  return std::string(split_once(operands.value.name, " ").first);
}

std::string help_of(const CLI::App& app) {
  const std::string text =
      app.get_formatter()->make_help(&app, path_of(app), CLI::AppFormatMode::Normal);
  return replace_all(trim(text), "\n\n\n", "\n\n") + "\n";
}

CLI::Option* add_value(CLI::App& app, const std::string& name, const Value& value,
                       const std::string& label) {
  CLI::Option* option = app.add_option(name, CLI::callback_t())->type_name(value.name);
  if (!value.is_path) return option;
  return option->transform([&app, label](const std::string& text) {
    // An empty path, as from an unset variable, would mean the current directory.
    if (trim(text).empty())
      throw usage_error(fmt::format("`{}` is given an empty path", label), path_of(app));
    return expand_home(text).native();
  });
}

// Every command takes them, before or after its name, and only the top level's help lists them.
void declare_common_options(CLI::App& app) {
  const std::string group = app.get_parent() == nullptr ? "Options of every command" : "";
  app.add_flag("-q,--quiet")->description("Print only data, warnings and errors")->group(group);
  app.add_flag("-v,--verbose")
      ->description("Also print each program that envctl starts")
      ->group(group);
  add_value(app, "--project", path_value("DIR"), "--project")
      ->description("Use the project in this directory")
      ->group(group);
}

void take_common_options(const CLI::App& app, Console& console) {
  if (app.count("--quiet") > 0) console.set_volume(Console::Volume::quiet);
  if (app.count("--verbose") > 0) console.set_volume(Console::Volume::verbose);
  if (app.count("--project") > 0) choose_project(app.get_option("--project")->results().back());
}

void declare_command(CLI::App& app, const CommandSpec& command) {
  app.prefix_command(false)->allow_extras()->positionals_at_end(command.operands.end_options);
  declare_common_options(app);
  for (const Option& option : command.options) {
    if (option.is_switch()) {
      app.add_flag(option.name)->description(option.help)->disable_flag_override();
      continue;
    }
    add_value(app, option.name, option.value, long_name(option))
        ->description(option.help + (option.repeatable ? " (may be repeated)" : ""))
        ->multi_option_policy(option.repeatable ? CLI::MultiOptionPolicy::TakeAll
                                                : CLI::MultiOptionPolicy::Throw);
  }
  if (const Operands& operands = command.operands; operands.most > 0) {
    const bool any = operands.most == Operands::kAny;
    add_value(app, name_of(operands), operands.value, path_of(app))
        ->description(operands.help)
        ->type_name(std::string(split_once(operands.value.name, " ").second))
        ->required(operands.least > 0)
        ->expected(std::max(static_cast<int>(operands.least), 1),
                   any ? CLI::detail::expected_max_vector_size : static_cast<int>(operands.most))
        ->allow_extra_args(any);
  }
#if CLI11_VERSION_MINOR >= 6
  if (contains(command.operands.value.name, " "))
    app.usage(fmt::format("{} [OPTIONS] {}", path_of(app), command.operands.value.name));
#endif
  // At `--`, CLI11 returns to the parent command unless some positional is still empty.
  app.add_option(kSurplus, CLI::callback_t())->allow_extra_args()->take_all()->group("");
  if (!command.examples.empty())
    app.footer(fmt::format("Examples:\n  {}", fmt::join(command.examples, "\n  ")));
}

void declare_subcommands(CLI::App& app, const std::vector<CommandSpec>& commands) {
  // Parsing stops at the first word that is no command, so that it can be named in the error.
  app.require_subcommand(0, 1)->prefix_command();
  for (const CommandSpec& command : commands) {
    CLI::App& child = *app.add_subcommand(command.name, command.summary);
    child.footer("")->group(app.get_parent() == nullptr
                                ? kHeadings.at(static_cast<size_t>(command.group))
                                : "Commands");
    if (!command.alias.empty()) child.alias(command.alias);
    if (command.action) {
      declare_command(child, command);
    } else {
      declare_subcommands(child, command.subcommands);
    }
  }
}

/// A parsed command line. CLI11's verdict is held back until the words that it did not know have
/// been reported, since a misspelt option is often the cause of its other complaints.
class CommandLine {
 public:
  CommandLine(const std::vector<CommandSpec>& commands, Strings words, Console& console)
      : commands_(commands), words_(std::move(words)), console_(console) {
    root_.get_formatter()->column_width(32);
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
#if CLI11_VERSION_MINOR >= 6
    root_.get_formatter()->right_column_width(68);
    root_.get_formatter()->enable_footer_formatting(false);
#endif
    declare_common_options(root_);
    declare_subcommands(root_, commands);
    root_.set_version_flag("-V,--version", std::string(version_line()));
  }

  int run() {
    try {
      root_.parse(Strings(words_.rbegin(), words_.rend()));
    } catch (const CLI::CallForVersion& version) {
      console_.print(fmt::format("{}\n", version.what()));
      return kDone;
    } catch (const CLI::CallForHelp&) {
      wants_help_ = true;
    } catch (const CLI::RequiredError&) {
      lacks_operands_ = true;
    } catch (const CLI::ParseError& error) {
      failure_ = error.what();
    }
    return run_group(root_, commands_, 0);
  }

 private:
  // `depth` is the number of words that led to `app`.
  int run_group(const CLI::App& app, const std::vector<CommandSpec>& commands, size_t depth) {
    const std::string path = path_of(app);
    const Strings unknown = app.remaining();
    if (app.count("--help") > 0) {
      console_.print(help_of(app));
      return kDone;
    }
    if (!unknown.empty() && words_[depth] == "help") {
      words_.erase(words_.begin() + static_cast<ptrdiff_t>(depth));
      words_.emplace_back("--help");
      return dispatch(commands_, words_, console_);
    }
    if (!unknown.empty()) throw unknown_command(unknown.front(), commands, path);
    for (const CommandSpec& command : commands) {
      const CLI::App& child = *app.get_subcommand(command.name);
      if (!child.parsed()) continue;
      return command.action ? run_leaf(child, command)
                            : run_group(child, command.subcommands, depth + 1);
    }
    console_.print_aside(help_of(app));
    return kUsage;
  }

  static Error unknown_command(const std::string& word, const std::vector<CommandSpec>& commands,
                               const std::string& path) {
    const std::string message = fmt::format("unknown command `{}`", word);
    if (word == "install") return usage_error(message, path, "add");
    if (word == "uninstall") return usage_error(message, path, "remove");
    Strings names;
    for (const CommandSpec& command : commands) names.push_back(command.name);
    return usage_error(message, path, closest(word, names));
  }

  int run_leaf(const CLI::App& app, const CommandSpec& command) const {
    const CLI::Option* operands = app.get_option_no_throw(name_of(command.operands));
    // Another program's arguments are taken as typed: CLI11 would split `[a,b]` into two.
    const auto own_end =
        words_.end() -
        (command.operands.end_options ? std::ranges::count(app.parse_order(), operands) : 0);
    refuse_empty_values({words_.begin(), own_end}, path_of(app));
    if (wants_help_) {
      console_.print(help_of(app));
      return kDone;
    }
    refuse_unknown_words(app, command);

    Arguments arguments;
    for (const Option& option : command.options) {
      const Strings& values = app.get_option(long_name(option))->results();
      if (!values.empty()) arguments.options[long_name(option)] = values;
    }
    if (command.operands.end_options) {
      arguments.operands.assign(own_end, words_.end());
    } else if (operands != nullptr) {
      arguments.operands = operands->results();
    }
    if (lacks_operands_ || failure_)
      throw usage_error(explain(app, command, arguments), path_of(app));
    take_common_options(root_, console_);
    take_common_options(app, console_);
    return command.action(arguments, console_);
  }

  // CLI11 takes `--prefix=` for `--prefix`, and gives it the next word.
  static void refuse_empty_values(std::span<const std::string> words, const std::string& path) {
    for (const std::string& word : words) {
      if (word == "--") break;
      if (word.starts_with("--") && word.find('=') == word.size() - 1)
        throw usage_error(fmt::format("`{}` has no value", word), path);
    }
  }

  static void refuse_unknown_words(const CLI::App& app, const CommandSpec& command) {
    Strings names;
    for (const Option& option : command.options) names.push_back(long_name(option));
    for (const std::string& word : app.remaining()) {
      if (word == "--") continue;
      throw usage_error(fmt::format("unexpected argument `{}`", word), path_of(app),
                        closest(split_once(word, "=").first, names));
    }
    if (const Strings& surplus = app.get_option(kSurplus)->results(); !surplus.empty())
      throw usage_error(fmt::format("unexpected argument `{}`", surplus.front()), path_of(app));
  }

  // CLI11's errors do not say which option they are about, other than in their text.
  std::string explain(const CLI::App& app, const CommandSpec& command,
                      const Arguments& arguments) const {
    for (const Option& option : command.options) {
      if (!option.is_switch() && !option.repeatable && app.count(long_name(option)) > 1)
        return fmt::format("`{}` is given twice", long_name(option));
    }
    const size_t given = arguments.operands.size();
    if (failure_ && (given == 0 || given >= command.operands.least)) return *failure_;
    return fmt::format("`{}` needs {}", path_of(app), command.operands.value.name);
  }

  const std::vector<CommandSpec>& commands_;
  Strings words_;
  Console& console_;
  CLI::App root_{"", "envctl"};
  bool wants_help_ = false;
  bool lacks_operands_ = false;
  std::optional<std::string> failure_;
};

}  // namespace

int dispatch(const std::vector<CommandSpec>& commands, const Strings& words, Console& console) {
  return CommandLine(commands, words, console).run();
}

}  // namespace envctl::cli
