#include "build/result.hpp"

#include "base/fd.hpp"
#include "base/hash.hpp"
#include "build/scrub.hpp"
#include "build/steps.hpp"
#include "elf/object.hpp"

namespace envctl::build {
namespace {

constexpr std::string_view kInfoSuffix = ".dist-info";
constexpr uint64_t kLargestResult = uint64_t{16} << 30;

/// Where each file of the wheel is now, by its name in the wheel.
using Files = std::map<std::string, Path>;

std::string stem_of(const Path& wheel) {
  const std::string info = dist_info_in(wheel);
  return info.substr(0, info.size() - kInfoSuffix.size());
}

// For a recipe that builds no wheel.
Path make_empty_wheel(const Record& record, const BuildEnvironment& environment) {
  Path wheel = environment.own_folder() / "empty";
  const Path info = wheel / fmt::format("{}-{}{}", replace_all(record.name, "-", "_"),
                                        record.version.str(), kInfoSuffix);
  write_file(info / "METADATA", fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n",
                                            record.name, record.version.str()));
  write_file(info / "WHEEL",
             "Wheel-Version: 1.0\nGenerator: envctl\nRoot-Is-Purelib: false\n"
             "Tag: py3-none-linux_" +
                 std::string(names_of(kHostArch).machine) + "\n");
  return wheel;
}

void add_wheel(Files& files, const Path& wheel, const std::string& stem, bool keep_metadata) {
  const std::string own = stem_of(wheel);
  for (const FileTree::Item& item : FileTree::of_folder(wheel).items) {
    std::string name = item.path;
    if (name.starts_with(own + ".data/")) name.replace(0, own.size(), stem);
    const bool is_metadata = name.starts_with(own + std::string(kInfoSuffix));
    if (is_metadata && (!keep_metadata || name.ends_with("/RECORD"))) continue;
    files[name] = wheel / item.path;
  }
}

void add_installs(Files& files, const Recipe& recipe, const Path& source, const std::string& stem) {
  if (recipe.installs.empty()) return;
  const FileTree built = FileTree::of_folder(source);
  for (const auto& [from, to] : recipe.installs) {
    const Path folder = to.starts_with("{site}") ? Path(to.substr(6)).relative_path()
                                                 : Path(stem + ".data/data") / to;
    bool found = false;
    for (const FileTree::Item& item : built.items) {
      Path match = item.path;
      while (!match.empty() && !glob_match(from, match.native())) match = match.parent_path();
      if (match.empty() || !is_file(source / item.path)) continue;
      const size_t kept = match.native().size() - match.filename().native().size();
      files[(folder / item.path.substr(kept)).native()] = source / item.path;
      found = true;
    }
    if (!found) throw Error("the build made no `{}`, which the recipe installs", from);
  }
}

bool has_module(const Files& files, const std::string& module) {
  const std::string path = replace_all(module, ".", "/");
  const Strings forms{path + ".py", path + ".so", path + ".*.so", path + "/**.py", path + "/**.so"};
  return std::ranges::any_of(files,
                             [&](const auto& file) { return glob_match_any(forms, file.first); });
}

bool has_library(const Files& files, const std::string& soname) {
  return std::ranges::any_of(files, [&](const auto& file) {
    if (!contains(file.first, ".so")) return false;
    const MappedFile content(file.second);
    if (!elf::has_magic(content.bytes())) return false;
    const std::string_view own = elf::Object(content.bytes()).soname();
    return own.empty() ? Path(file.first).filename() == soname : own == soname;
  });
}

Strings missing_from(const Files& files, const Recipe& recipe) {
  Strings missing;
  for (const std::string& module : recipe.modules) {
    if (!has_module(files, module)) missing.push_back(fmt::format("the module `{}`", module));
  }
  for (const std::string& soname : recipe.libraries) {
    if (!has_library(files, soname)) missing.push_back(fmt::format("the library `{}`", soname));
  }
  return missing;
}

// Setup scripts often leave an extension out, with a warning at most, and report success.
void require_yield(const Recipe& recipe, const Files& files) {
  if (const Strings missing = missing_from(files, recipe); !missing.empty())
    throw Error("the build succeeded, but did not produce {}", fmt::join(missing, ", "));
}

// The folder of a generation that a wheel's file goes to; unset for scripts and headers.
std::optional<std::string> place_of(const std::string& name, const std::string& stem,
                                    const std::string& site) {
  const std::string folder = Path(name).parent_path().native() + "/";
  if (!folder.starts_with(stem + ".data/")) return (Path(site) / name).parent_path().native();
  const auto [scheme, rest] = split_once(split_once(folder, "/").second, "/");
  if (scheme != "data" && scheme != "platlib" && scheme != "purelib") return std::nullopt;
  return (Path(scheme == "data" ? "" : site) / std::string(rest) / "_").parent_path().native();
}

BuildPaths paths_of(const BuildEnvironment& environment) {
  return {{environment.generation().native(), environment.prefix()},
          {fs::canonical(environment.folder()).native(), environment.folder().native()}};
}

// A package may keep its `$CC`, to compile with at run time. Slashes keep every offset.
void name_real_compilers(std::string& bytes, const BuildEnvironment& environment) {
  for (const auto& [wrapper, real] : environment.wrapped_compilers()) {
    if (!real.starts_with('/') || real.size() > wrapper.size() || !contains(bytes, wrapper))
      continue;
    if (real.starts_with(environment.prefix())) continue;
    bytes = replace_all(bytes, wrapper, std::string(wrapper.size() - real.size(), '/') + real);
  }
}

bool is_executable(const Path& path) {
  return (fs::status(path).permissions() & fs::owner_exe) != 0;
}

// An editable build leaves its extensions in the user's folder, where the next environment's build
// replaces them. So the wheel gets copies, and each original ends in the name of its copy, which
// _envctl_editable.py loads in its place.
void add_extensions_in_place(Files& files, const Record& record,
                             const BuildEnvironment& environment, const ExtensionDates& before) {
  for (const Path& path : extensions_in(environment.source())) {
    const auto old = before.find(path);
    const std::string name = fmt::format("__editable_built__/{}/{}", record.name,
                                         path.lexically_relative(environment.source()));
    const std::string mark = '\0' + name;
    std::string bytes = read_file(path, kLargestResult);
    if (!bytes.ends_with(mark)) {
      if (old != before.end() && old->second == fs::last_write_time(path)) continue;
      scrub(bytes, paths_of(environment), std::nullopt);
      replace_file(path, bytes + mark, 0777);
    }
    files[name] = path;
  }
}

}  // namespace

ExtensionDates backdate_extensions(const Path& folder) {
  ExtensionDates dates;
  for (const Path& each : extensions_in(folder)) {
    dates[each] = std::min(fs::last_write_time(each), std::time(nullptr) - 2);
    fs::last_write_time(each, dates[each]);
  }
  return dates;
}

Strings missing_outputs(const Recipe& recipe, const FileTree& wheel) {
  Files files;
  for (const FileTree::Item& item : wheel.items) {
    if (item.link.empty()) files[item.path] = wheel.root / item.path;
  }
  return missing_from(files, recipe);
}

void gather_result(const Record& record, const BuildEnvironment& environment,
                   std::vector<Path> wheels, const ExtensionDates& before, const Path& folder) {
  if (wheels.empty()) wheels.push_back(make_empty_wheel(record, environment));
  std::ranges::stable_partition(wheels, [&](const Path& wheel) {
    return normalize_name(split_once(stem_of(wheel), "-").first) == record.name;
  });
  const std::string stem = stem_of(wheels.front());
  Files files;
  for (const Path& wheel : wheels) add_wheel(files, wheel, stem, wheel == wheels.front());
  if (record.is_editable()) add_extensions_in_place(files, record, environment, before);
  try {
    add_installs(files, *record.recipe, environment.source(), stem);
    require_yield(*record.recipe, files);
  } catch (Error& error) {
    throw std::move(error).hint("look for the reason in `{}`", environment.log());
  }

  const BuildPaths paths = paths_of(environment);
  std::vector<RecordRow> rows;
  for (const auto& [name, path] : files) {
    std::string bytes = read_file(path, kLargestResult);
    if (bytes.starts_with("version https://git-lfs") && bytes.size() < 1024) {
      throw Error("`{}` is only a pointer of Git LFS", name)
          .hint("clone the repository, run `git lfs pull` in it, and name that directory");
    }
    const std::string interpreter = environment.fill("#!{python}");
    if (bytes.starts_with(interpreter)) bytes.replace(0, bytes.find('\n'), "#!python");
    name_real_compilers(bytes, environment);
    with_context(name, [&] { scrub(bytes, paths, place_of(name, stem, environment.site())); });
    write_file(folder / name, bytes, is_executable(path) ? 0777 : 0666);
    rows.push_back({name, record_hash(sha256(bytes)), bytes.size()});
  }
  rows.push_back({fmt::format("{}{}/RECORD", stem, kInfoSuffix)});
  write_file(folder / rows.back().path, format_wheel_record(rows));
}

}  // namespace envctl::build
