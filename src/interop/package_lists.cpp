#include "interop/package_lists.hpp"

#include "base/files.hpp"

namespace envctl {
namespace {

constexpr const char* kPyproject = "pyproject.toml";

bool is_pyproject(const Path& file) {
  return lower(file.extension().native()) == ".toml" && !is_foreign_lock(file);
}

// uv.lock does not say which of its packages are wanted, and the pyproject.toml beside it does.
std::vector<Path> with_companions(const Strings& named, const PyprojectParts& parts) {
  std::vector<Path> files(named.begin(), named.end());
  if (std::ranges::none_of(files, is_pyproject)) {
    const auto uvs =
        std::ranges::find(files, "uv.lock", [](const Path& each) { return each.filename(); });
    if (uvs != files.end()) {
      files.push_back(uvs->parent_path() / kPyproject);
    } else if (!parts.empty()) {
      if (!is_file(kPyproject)) {
        throw Error("`--group` and `--extra` need a pyproject.toml, and there is none here")
            .hint("name one with `-r FILE`")
            .usage();
      }
      files.emplace_back(kPyproject);
    }
  }
  const auto project = std::ranges::find_if(files, is_pyproject);
  if (project == files.end() || std::ranges::any_of(files, is_foreign_lock)) return files;
  for (const char* name : {"uv.lock", "pylock.toml"}) {
    Path lock = project->parent_path() / name;
    if (!is_file(lock)) continue;
    files.push_back(std::move(lock));
    break;
  }
  return files;
}

}  // namespace

PackageList read_package_lists(const Strings& named, const PyprojectParts& parts,
                               const ListContext& context) {
  PackageList list{.arch = context.manifest.arch()};
  const std::vector<Path> files = with_companions(named, parts);
  for (const Path& file : files) {
    const size_t before = list.items.size();
    const std::string extension = lower(file.extension().native());
    if (is_foreign_lock(file)) {
      read_foreign_lock(file, std::ranges::none_of(files, is_pyproject), read_text,
                        context.manifest.names, list);
      context.reporter.note(fmt::format("Taking the versions of `{}` where they fit", file));
      continue;
    }
    if (extension == ".yml" || extension == ".yaml") {
      read_conda_environment(file, read_text, context.manifest, context.can_ask_conda, list);
    } else if (is_pyproject(file)) {
      read_pyproject(file, parts, read_text, list);
    } else {
      read_requirements(file, read_text, list);
    }
    if (list.items.size() == before)
      list.remarks.push_back(fmt::format("`{}` lists no package; is it the right file?", file));
  }
  if (!files.empty()) read_uv_toml(absolute_path(files.front()).parent_path(), read_text, list);
  return list;
}

}  // namespace envctl
