// Where the loader looks for a name; loader.hpp gives the order.
#include <algorithm>

#include "base/files.hpp"
#include "check/loader.hpp"

namespace envctl::check {

std::string Loader::expand(std::string_view text, const Loaded& owner) const {
  std::string expanded(text);
  if (!contains(text, "$")) return expanded;
  // The origin is the folder that the file was opened in, even if the file is a link.
  const std::string origin = fs::absolute(owner.path).parent_path().string();
  const std::pair<std::string_view, std::string_view> tokens[] = {
      {"LIB", host_.lib}, {"PLATFORM", names_of(host_.arch).machine}, {"ORIGIN", origin}};
  for (const auto& [token, value] : tokens) {
    expanded = replace_all(expanded, fmt::format("${{{}}}", token), fmt::format("${}", token));
    expanded = replace_all(expanded, fmt::format("${}", token), value);
  }
  return expanded;
}

void Loader::add_folder(Strings& folders, const std::string& folder) const {
  std::string path = folder.empty() ? "." : folder;
  if (!is_folder(path)) return;
  // Paths that pass through `..` would grow with each step down a tree of libraries.
  boost::system::error_code error;
  if (contains(path, "/.") || !path.starts_with('/')) path = fs::canonical(path, error).string();
  while (path.ends_with('/')) path.pop_back();
  if (is_folder(path + "/glibc-hwcaps")) {
    for (const std::string_view level : {"x86-64-v4", "x86-64-v3", "x86-64-v2"}) {
      if (level <= cpu_) folders.push_back(fmt::format("{}/glibc-hwcaps/{}", path, level));
    }
  }
  folders.push_back(std::move(path));
}

const Strings& Loader::folders_of(std::string_view list, const Loaded& owner) {
  const std::string_view origin = std::string_view(owner.path).substr(0, owner.path.rfind('/'));
  const auto [place, fresh] = folder_lists_.try_emplace(fmt::format("{}\n{}", origin, list));
  if (fresh && !list.empty()) {
    for (const std::string_view entry : split(list, ':'))
      add_folder(place->second, expand(entry, owner));
  }
  return place->second;
}

std::optional<Loaded> Loader::search(const Process& process, std::string_view name,
                                     const Loaded& asker) {
  std::optional<Loaded> found;
  const auto at = [&](std::string path, Route route, const Loaded* owner = nullptr) {
    const Library* file = elf_cache_.open(path);
    if (file == nullptr || (file->is_foreign() && route != Route::path)) return false;
    found = {.file = file, .path = std::move(path), .route = route, .route_owner = owner};
    return true;
  };
  const auto in = [&](const Strings& folders, Route route, const Loaded* owner = nullptr) {
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      return at(fmt::format("{}/{}", folder, name), route, owner);
    });
  };
  const auto in_rpath_of = [&](const Loaded* owner) {
    const auto rpath = owner->object().rpath();
    return rpath && !owner->object().runpath() &&
           in(folders_of(*rpath, *owner), Route::rpath, owner);
  };

  if (contains(name, "/")) {
    at(expand(name, asker), Route::path);
    return found;
  }
  const auto runpath = asker.object().runpath();
  if (!runpath) {
    for (const Loaded* owner = &asker; owner != nullptr; owner = owner->parent) {
      if (in_rpath_of(owner)) return found;
    }
    if (in_rpath_of(process.program)) return found;
  }
  if (in(library_folders_, Route::library_path)) return found;
  if (runpath && in(folders_of(*runpath, asker), Route::runpath, &asker)) return found;

  const bool use_defaults = !asker.object().skips_default_folders();
  if (const auto cached = host_.cache.find(name); cached != host_.cache.end()) {
    const bool allowed =
        use_defaults || std::ranges::none_of(host_.default_folders, [&](const std::string& folder) {
          return cached->second.starts_with(folder + "/");
        });
    if (allowed && at(cached->second, Route::cache)) return found;
  }
  if (use_defaults) in(host_.default_folders, Route::default_folder);
  return found;
}

}  // namespace envctl::check
