// The scripts hold no list of commands. They ask `envctl completion words`, so they never go stale.

#include "cli/command.hpp"
#include "cli/locate.hpp"
#include "cli/reading.hpp"
#include "env/prefix.hpp"
#include "manifest/manifest.hpp"
#include "project/project.hpp"

namespace envctl::cli {
namespace {

constexpr const char* kBashScript = R"sh(_envctl() {
  mapfile -t COMPREPLY < <("$1" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _envctl envctl
)sh";

constexpr const char* kZshScript = R"sh(_envctl() {
  local -a found=(${(f)"$(envctl completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _envctl envctl
)sh";

constexpr const char* kFishScript = R"sh(function __envctl_words
    set -l typed (commandline -opc) (commandline -ct | string collect --allow-empty)
    envctl completion words -- $typed[2..] 2>/dev/null; or __fish_complete_path $typed[-1]
end
complete -c envctl -f -a '(__envctl_words)'
)sh";

// `what` is an option's long name, or the name of a command's operands.
Strings values_for(const std::string& what) {
  Strings values;
  if (what == "--profile") {
    for (const Profile& each : Manifest::load(kHostArch).profiles) values.push_back(each.name);
  }
  const auto project = find_project();
  if (!project) return values;
  if (what == "--generation" || what == "GENERATION") {
    for (const env::Generation& each : env::Prefix(locate_prefix({})).generations()) {
      values.push_back(each.name);
    }
  } else if (what == "NAME") {
    for (const Record& each : lock_to_read({}).packages) values.push_back(each.name);
  } else if (what == "--env" || what == "CMD") {
    const Path file = *project / "envctl.toml";
    const Project parsed = parse_project(read_text(file), file, chosen_environment({}));
    if (what == "--env") return parsed.environments;
    for (const auto& [name, command] : parsed.tasks) values.push_back(name);
  }
  return values;
}

// What may stand as the last of `words`.
Strings candidates(const std::vector<CommandSpec>& commands, std::span<const std::string> words) {
  Strings found;
  if (words.size() == 1) {
    for (const CommandSpec& each : commands) found.push_back(each.name);
    return found;
  }
  const auto command = std::ranges::find(commands, words[0], &CommandSpec::name);
  if (command == commands.end()) return found;
  if (!command->action) return candidates(command->subcommands, words.subspan(1));
  for (const Option& option : command->options) {
    if (!option.is_switch() && contains(split(option.name, ','), words[words.size() - 2])) {
      return values_for(long_name(option));
    }
    found.push_back(long_name(option));
  }
  return words.back().starts_with('-') ? found : values_for(command->operands.value.name);
}

int print_words(const Arguments& arguments, Console& console) {
  Strings found = candidates(all_commands(), arguments.operands);
  std::erase_if(
      found, [&](const std::string& word) { return !word.starts_with(arguments.operands.back()); });
  for (const std::string& word : found) console.print(word + "\n");
  return found.empty() ? kFailed : kDone;
}

CommandSpec script_for(const char* shell, const char* script, const char* example) {
  return {.name = shell,
          .summary = fmt::format("Print the completion script for {}", shell),
          .examples = {example},
          .action = [script](const Arguments&, Console& console) {
            console.print(script);
            return kDone;
          }};
}

}  // namespace

CommandSpec completion_command() {
  return {
      .name = "completion",
      .group = Group::diagnose,
      .summary = "Set up tab completion for bash, zsh or fish",
      .subcommands = {script_for("bash", kBashScript, "eval \"$(envctl completion bash)\""),
                      script_for("zsh", kZshScript, "eval \"$(envctl completion zsh)\""),
                      script_for("fish", kFishScript, "envctl completion fish | source"),
                      {.name = "words",
                       .summary = "Print what the last word could become; the scripts call this",
                       .operands = {"WORD", "The command line so far", 1, Operands::kAny, true},
                       .examples = {"envctl completion words -- create --pro"},
                       .action = print_words}}};
}

}  // namespace envctl::cli
