#include "interop/package_lists.hpp"

#include "base/files.hpp"

namespace envctl {
namespace {

constexpr const char* kPyproject = "pyproject.toml";

bool is_pyproject(const Path& file) {
  return lower(file.extension().native()) == ".toml" && !is_foreign_lock(file);
}

// A uv.lock or poetry.lock does not say which of its packages are wanted, and the pyproject.toml
// beside it does.
std::vector<Path> with_companions(const Strings& named, const PyprojectParts& parts) {
  std::vector<Path> files(named.begin(), named.end());
  if (std::ranges::none_of(files, is_pyproject)) {
    const auto uvs = std::ranges::find_if(files, [](const Path& each) {
      return is_foreign_lock(each) && each.extension() == ".lock";
    });
    if (uvs != files.end()) {
      files.insert(uvs, uvs->parent_path() / kPyproject);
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
  for (const char* name : {"uv.lock", "pylock.toml", "poetry.lock"}) {
    Path lock = project->parent_path() / name;
    if (!is_file(lock)) continue;
    files.push_back(std::move(lock));
    break;
  }
  return files;
}

// `conda list --export` and `--explicit`, as the environment.yml that says the same, line for line.
std::optional<std::string> as_conda_environment(std::string_view text) {
  Strings lines;
  bool is_condas = contains(text, "conda create --name");
  for (const std::string_view whole : split_lines(text)) {
    std::string line(trim(split_once(whole, "#").first));
    if (line.ends_with(".conda") || line.ends_with(".tar.bz2")) {
      line =
          replace_all(replace_all(line.substr(line.rfind('/') + 1), ".conda", ""), ".tar.bz2", "");
      for (int each = 0; each < 2 && contains(line, "-"); ++each) line[line.rfind('-')] = '=';
    }
    const auto parts = split(line, '=');
    const bool has_build =
        parts.size() == 3 && !parts[1].empty() && line.find_first_of("<>!~; ") == std::string::npos;
    is_condas |= has_build;
    lines.push_back(
        line.empty() || line.starts_with('@') ? ""
        : has_build && parts[2] == "pypi_0"
            ? fmt::format("{{pip: [{}]}},", toml_string(fmt::format("{}=={}", parts[0], parts[1])))
            : toml_string(line) + ",");
  }
  if (!is_condas) return std::nullopt;
  return fmt::format("dependencies: [{}\n ]", fmt::join(lines, "\n "));
}

// PEP 723's block, as a pyproject.toml with the same line numbers.
std::string inline_metadata(const Path& script, std::string_view text) {
  std::string table;
  bool is_inside = false;
  for (const std::string_view line : split_lines(text)) {
    if (is_inside && trim(line) == "# ///") return table;
    table += is_inside                      ? line.substr(std::min<size_t>(line.size(), 2))
             : trim(line) == "# /// script" ? "[project]"
                                            : "";
    table += '\n';
    is_inside |= trim(line) == "# /// script";
  }
  throw Error("`{}` lists no packages in a block `# /// script`", script)
      .hint("to take its imports as the list, write `--for {}`", script);
}

void read_python_version(const Path& file, std::string_view text, PackageList& list) {
  // It may also name one of pyenv's environments.
  const auto version = Version::try_parse(trim(split_once(trim(text), "\n").first));
  if (version && version->release().size() >= 2)
    list.items.push_back({.text = fmt::format("python=={}.*", version->leading(2)),
                          .place = fmt::format("{}:1", file),
                          .is_optional = true});
}

void read_list(const Path& file, const PyprojectParts& parts, const ListContext& context,
               PackageList& list) {
  const std::string extension = lower(file.extension().native());
  const auto giving = [&](const std::string& text) -> TextSource {
    return [&, text](const Path& each) { return each == file ? text : context.source(each); };
  };
  if (is_folder(file) || file.stem() == "setup") {
    const Path folder = absolute_path(is_folder(file) ? file : file.parent_path() / ".");
    // Where other lists say what its programs need, they can often do without it.
    list.items.push_back({.text = folder.native(),
                          .place = folder.native(),
                          .editable = true,
                          .is_optional = is_folder(file) && !list.items.empty()});
  } else if (extension == ".py") {
    read_pyproject(file, {}, giving(inline_metadata(file, context.source(file))), list);
  } else if (is_pyproject(file)) {
    read_pyproject(file, parts, context.source, list);
  } else if (extension == ".yml" || extension == ".yaml") {
    read_conda_environment(file, context.source, context.manifest, context.can_ask_conda, list);
  } else if (const auto text = as_conda_environment(context.source(file))) {
    read_conda_environment(file, giving(*text), context.manifest, context.can_ask_conda, list);
  } else {
    read_requirements(file, context.source, list);
  }
}

}  // namespace

PackageList read_package_lists(const Strings& named, const PyprojectParts& parts,
                               const ListContext& context, bool is_installed_too) {
  PackageList list{.arch = context.manifest.arch(), .is_installed_too = is_installed_too};
  const std::vector<Path> files = with_companions(named, parts);
  for (const Path& file : files) {
    const size_t before = list.items.size();
    if (is_foreign_lock(file)) {
      read_foreign_lock(file, std::ranges::none_of(files, is_pyproject), context.source,
                        context.manifest.names, list);
      context.reporter.note(fmt::format("Taking the versions of `{}` where they fit", file));
    } else if (file.filename() == ".python-version") {
      read_python_version(file, context.source(file), list);
    } else {
      read_list(file, parts, context, list);
      if (list.items.size() == before && !is_installed_too && (before == 0 || !is_pyproject(file)))
        list.remarks.push_back(fmt::format("`{}` lists no package; is it the right file?", file));
    }
  }
  if (!files.empty())
    read_uv_toml(absolute_path(files.front()).parent_path(), context.source, list);
  return list;
}

}  // namespace envctl
