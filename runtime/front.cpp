// bin/envctl. It serves a plain `envctl run` itself, and a plain `envctl create` with nothing to
// do, since every rank of every job may pay for those. It leaves all else to
// libexec/envctl/envctl-core: other commands, other options, tasks, and whatever goes wrong, which
// deserves better words than there is room for here.

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "launch/binary.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "launch/system.hpp"
#include "process.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

struct RunRequest {
  std::string prefix;
  std::string environment;
  std::string generation;
  Words command;
};

// Takes `--NAME VALUE` or `--NAME=VALUE` at `at`, once.
bool take_option(const Words& words, size_t& at, std::string_view name, std::string& value) {
  if (!value.empty()) return false;
  if (words[at] == name && at + 1 < words.size()) {
    value = words[at + 1];
    at += 2;
  } else if (words[at].starts_with(concat({name, "="}))) {
    value = words[at++].substr(name.size() + 1);
  }
  return !value.empty();
}

std::optional<RunRequest> parse_run(const Words& words) {
  if (words.size() < 2 || words[1] != "run") return std::nullopt;
  RunRequest request;
  size_t at = 2;
  while (at < words.size() && words[at].starts_with('-') && words[at] != "--") {
    if (!take_option(words, at, "--prefix", request.prefix) &&
        !take_option(words, at, "--env", request.environment) &&
        !take_option(words, at, "--generation", request.generation)) {
      return std::nullopt;
    }
  }
  if (at < words.size() && words[at] == "--") ++at;
  if (at == words.size()) return std::nullopt;
  request.command.assign(words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
  return request;
}

std::string chosen_environment(const Environment& variables) {
  const std::string name = variables.get(kEnvironmentVariable);
  return name == kTopLevelName ? "" : name;
}

bool mentions(std::string text, std::string_view key) {
  for (char& each : text) each = each >= 'A' && each <= 'Z' ? static_cast<char>(each + 32) : each;
  return has(text, key);
}

// There is no TOML parser here. This says yes wherever the word could be a key of `[tasks]`.
bool may_be_task(const std::string& project_text, const std::string& word) {
  for (size_t at = 0; (at = project_text.find(word, at)) != std::string::npos; ++at) {
    const size_t next = project_text.find_first_not_of("\"' \t", at + word.size());
    const bool is_key =
        next != std::string::npos && project_text[next] == '=' && project_text[next + 1] != '=';
    if (is_key) return mentions(project_text, "tasks");
  }
  return has(project_text, {"\0", 1});  // UTF-16
}

// Whether such a change matters to this environment takes the main program to tell.
bool has_changed(const std::string& project, const std::optional<std::string>& project_text,
                 const std::string& environment, const std::string& generation) {
  const auto differs = [&](const std::optional<std::string>& wanted, std::string_view name) {
    const auto made = sys::read_file(concat({generation, "/", kOwnFolder, "/", name}));
    return wanted && made && *wanted != *made;
  };
  return differs(project_text, kProjectFile) ||
         differs(sys::read_file(concat({project, "/", lock_name(environment)})), kLockFile);
}

// Returns if the request needs the main program, or if it cannot start the generation's launcher.
void run(RunRequest request, Environment variables) {
  if (!request.environment.empty()) variables.set(kEnvironmentVariable, request.environment);
  const std::string environment = chosen_environment(variables);
  const std::optional<std::string> project = nearest_project();
  const auto text = project ? sys::read_file(concat({*project, "/", kProjectFile})) : std::nullopt;
  if (text && may_be_task(*text, request.command[0])) return;
  const bool is_own = request.prefix.empty();
  if (is_own && (!project || has(environment, "/") || has(environment, "."))) return;
  if (is_own) request.prefix = prefix_in(*project, environment);

  const bool named = !request.generation.empty();
  const std::string name = named ? request.generation : current_generation(request.prefix);
  if (!is_generation_name(name)) return;
  const std::string generation = concat({request.prefix, "/", name});
  if (named) {
    // An old generation is kept for as long as jobs keep asking for it.
    const std::string retired = concat({request.prefix, "/", kRetiredFolder, "/", name});
    sys::call(SYS_utimensat, AT_FDCWD, retired.c_str(), nullptr, 0);
  } else if (is_own && has_changed(*project, text, environment, generation)) {
    return;
  }
  const std::string launcher = concat({generation, "/", kRunLauncher});
  if (!Binary(launcher)) return;
  request.command.insert(request.command.begin(), "envctl");
  execute(launcher, request.command, variables);
}

}  // namespace

void start(const Process& process) {
  if (const auto request = parse_run(process.arguments)) run(*request, process.variables);
  const std::string self = process.own_path();
  const std::string core = concat({folder_of(folder_of(self)), "/libexec/envctl/envctl-core"});
  // What the user preloads, or puts on the library path, is meant for other programs.
  execute(core, process.arguments,
          hide_from_loader(process.variables, {"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT"}));
  fail(
      {"cannot start `", core, "`"},
      "keep envctl's `bin` and `libexec` directories together, and link to it rather than copy it");
}

}  // namespace envctl::runtime
