#include "cli/locate.hpp"

#include "base/files.hpp"
#include "env/prefix.hpp"
#include "launch/names.hpp"

namespace envctl::cli {

std::optional<Path> find_project() {
  for (Path folder = fs::current_path(); !folder.empty(); folder = folder.parent_path()) {
    if (is_file(folder / std::string(launch::kProjectFile))) return folder;
    if (folder == folder.root_path()) break;
  }
  return std::nullopt;
}

Path locate_prefix(const Arguments& arguments) {
  if (const auto given = arguments.value("--prefix")) return absolute_path(*given);
  if (const auto project = find_project()) return *project / std::string(launch::kDefaultPrefix);
  throw Error("there is no `{}` in `{}` or above it", launch::kProjectFile, fs::current_path())
      .hint("start a project with `envctl create`, or name an environment with `--prefix DIR`");
}

Path locate_generation(const Arguments& arguments) {
  const env::Prefix prefix(locate_prefix(arguments));
  const auto name = arguments.value("--generation");
  return (name ? prefix.generation(*name) : prefix.live()).root;
}

}  // namespace envctl::cli
