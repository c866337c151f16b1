#include "sandbox/mounts.hpp"

#include <map>

#include "base/files.hpp"

namespace envctl::sandbox {
namespace {

Paths resolved(const std::vector<Path>& paths) {
  Paths real;
  for (const Path& path : paths) {
    boost::system::error_code absent;
    if (Path found = fs::canonical(path, absent); !absent) real.insert(std::move(found));
  }
  return real;
}

Paths protected_paths(const Sandbox& sandbox) {
  Paths paths = resolved(sandbox.read_only);
  paths.merge(resolved(sandbox.sealed));
  paths.erase("/");  // A mount there would not be seen.
  return paths;
}

}  // namespace

bool is_within_any(const Path& path, const Paths& folders) {
  return std::ranges::any_of(folders, [&](const Path& each) { return is_within(path, each); });
}

Paths writable_folders(const Sandbox& sandbox) {
  Paths writable = resolved(sandbox.writable);
  writable.merge(resolved({"/dev/shm"}));
  return writable;
}

std::vector<Mount> plan_mounts(const Sandbox& sandbox) {
  const Paths sealed = resolved(sandbox.sealed);
  const Paths guarded = protected_paths(sandbox);
  const Paths writable = writable_folders(sandbox);

  // A parent sorts before its children.
  std::map<Path, bool> mounts;
  for (const Path& path : guarded) mounts[path] = false;
  for (const Path& path : writable) {
    if (is_within_any(path, guarded) && !is_within_any(path, sealed))
      mounts.try_emplace(path, true);
  }
  const auto is_writable = [&](Path folder) {
    if (!is_within_any(folder, writable)) return false;
    while (!mounts.contains(folder) && folder.has_relative_path()) folder = folder.parent_path();
    return !mounts.contains(folder) || mounts.at(folder);
  };
  for (const Path& path : guarded) {
    for (Path above = path.parent_path(); above.has_relative_path(); above = above.parent_path()) {
      if (is_writable(above.parent_path())) mounts.try_emplace(above, true);
    }
  }
  std::vector<Mount> plan;
  plan.reserve(mounts.size());
  for (const auto& [path, is_open] : mounts) plan.push_back({path, is_open});
  return plan;
}

std::vector<Path> exposed_without_mounts(const Sandbox& sandbox) {
  const Paths writable = writable_folders(sandbox);
  const Paths sealed = resolved(sandbox.sealed);
  std::vector<Path> exposed;
  for (const Path& path : protected_paths(sandbox)) {
    const auto is_inside = [&](const Path& each) { return is_within(each, path); };
    if (!exposed.empty() && is_within(path, exposed.back())) continue;
    if (is_within_any(path, writable) ||
        (sealed.contains(path) && std::ranges::any_of(writable, is_inside))) {
      exposed.push_back(path);
    }
  }
  return exposed;
}

}  // namespace envctl::sandbox
