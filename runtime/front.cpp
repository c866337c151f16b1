// bin/envctl. It serves a plain `envctl run` itself, and a plain `envctl create` with nothing to
// do, since every rank of every job may pay for those. It leaves all else to
// libexec/envctl/envctl-core: other commands, other options, and whatever goes wrong, which
// deserves better words than there is room for here.

#include <fcntl.h>

#include <algorithm>
#include <optional>

#include "idle.hpp"
#include "launch/names.hpp"
#include "launch/system.hpp"
#include "process.hpp"

namespace envctl::runtime {
namespace {

using namespace launch;

struct RunRequest {
  std::string prefix;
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
        !take_option(words, at, "--generation", request.generation)) {
      return std::nullopt;
    }
  }
  if (at < words.size() && words[at] == "--") ++at;
  if (at == words.size()) return std::nullopt;
  request.command.assign(words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
  return request;
}

std::optional<std::string> nearest_project() {
  const std::string here = sys::current_folder();
  for (std::string_view folder = here;; folder = folder_of(folder)) {
    if (sys::exists(concat({folder, "/", kProjectFile}))) return std::string(folder);
    if (folder.empty()) return std::nullopt;
  }
}

void warn_if_behind(const std::string& project, const std::string& generation) {
  for (const std::string_view name : {kProjectFile, kLockFile}) {
    const auto wanted = sys::read_file(concat({project, "/", name}));
    const auto made = sys::read_file(concat({generation, "/", kOwnFolder, "/", name}));
    if (!wanted || !made || *wanted == *made) continue;
    print_aside(concat({"warning: `", name,
                        "` has changed since the environment was made; "
                        "run `envctl create` to bring it up to date\n"}));
    return;
  }
}

// Returns only if it cannot start the generation's launcher.
void run(RunRequest request, const Environment& variables) {
  const std::optional<std::string> project =
      request.prefix.empty() ? nearest_project() : std::nullopt;
  if (project) request.prefix = concat({*project, "/", kDefaultPrefix});
  if (request.prefix.empty()) return;
  const bool named = !request.generation.empty();
  const std::string name = named ? request.generation : current_generation(request.prefix);
  if (!is_generation_name(name)) return;
  const std::string generation = concat({request.prefix, "/", name});
  if (named) {
    // An old generation is kept for as long as jobs keep asking for it.
    const std::string retired = concat({request.prefix, "/", kRetiredFolder, "/", name});
    sys::call(SYS_utimensat, AT_FDCWD, retired.c_str(), nullptr, 0);
  } else if (project) {
    warn_if_behind(*project, generation);
  }
  request.command.insert(request.command.begin(), "envctl");
  execute(concat({generation, "/", kRunLauncher}), request.command, variables);
}

// These options matter only when there is something to do.
bool is_plain_create(const Words& words) {
  return words.size() >= 2 && words[1] == "create" &&
         std::all_of(words.begin() + 2, words.end(), [](const std::string& word) {
           return word == "--locked" || word == "--offline" || word == "--no-bytecode";
         });
}

void exit_if_up_to_date() {
  const std::optional<std::string> project = nearest_project();
  if (!project || !is_up_to_date(*project)) return;
  print_aside(concat({"Nothing to do: ", *project, "/", kDefaultPrefix, " is up to date\n"}));
  exit_with(0);
}

// What the user preloads, or puts on the library path, is meant for other programs.
Environment hide_from_loader(const Environment& variables) {
  Environment hidden = variables;
  for (const std::string_view name : {"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT"}) {
    const std::string value = variables.get(name);
    if (value.empty()) continue;
    hidden.unset(name);
    hidden.set(concat({kHiddenPrefix, name}), value);
  }
  return hidden;
}

}  // namespace

void start(const Process& process) {
  if (const auto request = parse_run(process.arguments)) run(*request, process.variables);
  if (is_plain_create(process.arguments)) exit_if_up_to_date();
  const std::string self = process.own_path();
  const std::string core = concat({folder_of(folder_of(self)), "/libexec/envctl/envctl-core"});
  execute(core, process.arguments, hide_from_loader(process.variables));
  fail({"cannot start `", core, "`"},
       "keep envctl's `bin` and `libexec` folders together, and link to it rather than copy it");
}

}  // namespace envctl::runtime
