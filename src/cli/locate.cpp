#include "cli/locate.hpp"

#include "base/files.hpp"
#include "base/variables.hpp"
#include "launch/binary.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "project/lock.hpp"
#include "project/project.hpp"

namespace envctl::cli {

namespace {

Path& chosen_folder() {
  static Path folder;
  return folder;
}

}  // namespace

void choose_project(const Path& folder) {
  if (!is_folder(folder))
    throw Error("`--project` names `{}`, which is not a directory", folder)
        .hint("make it first")
        .usage();
  chosen_folder() = fs::canonical(folder);
}

Path folder_of_command() {
  return chosen_folder().empty() ? fs::current_path() : chosen_folder();
}

std::optional<Path> find_project() {
  if (const Path& chosen = chosen_folder(); !chosen.empty())
    return is_file(chosen / std::string(launch::kProjectFile)) ? std::optional(chosen)
                                                               : std::nullopt;
  const auto folder = launch::nearest_project();
  return folder ? std::optional<Path>(folder->empty() ? "/" : *folder) : std::nullopt;
}

std::string chosen_environment(const Arguments& arguments) {
  const auto inherited = variable(std::string(launch::kEnvironmentVariable).c_str());
  const auto given = arguments.has("--env") ? arguments.value("--env") : inherited;
  try {
    return given ? environment_name(*given) : "";
  } catch (Error& error) {
    throw std::move(error).usage();
  }
}

Path locate_prefix(const Arguments& arguments) {
  if (const auto given = arguments.value("--prefix")) return absolute_path(*given);
  if (const auto project = find_project()) {
    const std::string name = chosen_environment(arguments);
    Path prefix = launch::prefix_in(project->native(), name);
    const Path file = *project / std::string(launch::kProjectFile);
    // This refuses a name that is misspelt.
    if (!name.empty() && !is_folder(prefix)) parse_project(read_text(file), file, name);
    return prefix;
  }
  throw Error("there is no `{}` in `{}` or above it", launch::kProjectFile, folder_of_command())
      .hint("start a project with `envctl create`, or name an environment with `--prefix DIR`");
}

env::Generation locate_generation(const Arguments& arguments) {
  const env::Prefix prefix(locate_prefix(arguments));
  const auto name = arguments.value("--generation");
  return name ? prefix.generation(*name) : prefix.live();
}

env::Generation locate_runnable_generation(const Arguments& arguments) {
  env::Generation generation = locate_generation(arguments);
  const Path launcher = generation.root / std::string(launch::kRunLauncher);
  if (!launch::Binary(launcher.native()).is_for_another_machine()) return generation;
  const Arch arch = read_lock(generation.lock_file()).arch();
  throw Error("the environment is for {}, and this node is {}", arch, kHostArch)
      .hint(
          "run the command on an {} node; for this node, add an environment with `envctl create "
          "--env NAME --arch {}`",
          arch, kHostArch);
}

}  // namespace envctl::cli
