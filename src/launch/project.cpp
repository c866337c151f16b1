#include "launch/project.hpp"

#include <algorithm>

#include "launch/names.hpp"
#include "launch/system.hpp"
#include "launch/words.hpp"

namespace envctl::launch {
namespace {

bool is_project(std::string_view folder) {
  return sys::exists(concat({folder, "/", kProjectFile}));
}

bool is_our_group(gid_t group) {
  std::vector<gid_t> groups(static_cast<size_t>(sys::call(SYS_getgroups, 0, nullptr)));
  sys::call(SYS_getgroups, groups.size(), groups.data());
  return group == sys::call(SYS_getegid) || std::ranges::find(groups, group) != groups.end();
}

// A project's tasks and builds run as the user. Another user's counts only in a directory that
// strangers cannot write, and that the user has gone to or shares with them through a group.
bool is_trusted(std::string_view folder, bool is_current) {
  const auto file = sys::status(concat({folder, "/", kProjectFile}), false);
  const auto place = sys::status(concat({folder, "/"}));
  if (!file || !place) return false;
  if (file->st_uid == 0 || file->st_uid == sys::call(SYS_geteuid)) return true;
  return (place->st_mode & S_IWOTH) == 0 &&
         (is_current ||
          ((place->st_mode & (S_IWGRP | S_ISGID)) != 0 && is_our_group(place->st_gid)) ||
          place->st_uid == sys::call(SYS_geteuid));
}

}  // namespace

std::optional<std::string> nearest_project() {
  const std::string here = sys::current_folder();
  for (std::string_view folder = here;; folder = folder_of(folder)) {
    if (is_project(folder) && is_trusted(folder, folder == here)) return std::string(folder);
    if (folder.empty()) return std::nullopt;
  }
}

std::string prefix_in(std::string_view project, std::string_view environment) {
  const auto link_of = [](std::string_view folder) {
    return sys::read_link(concat({folder, "/", kDefaultPrefix, "/", kElsewhereLink}));
  };
  std::optional<std::string> top = link_of(project);
  const auto owner =
      top ? sys::read_file(concat({folder_of(*top), "/", kProjectNote})) : std::nullopt;
  if (owner && *owner != project && link_of(*owner) == top) {
    // A copy of a project has the original's link.
    const auto ours = sys::status(concat({project, "/"})), theirs = sys::status(*owner);
    if (!ours || !theirs || ours->st_ino != theirs->st_ino) top.reset();
  }
  return prefix_below(
      owner && top ? *top : concat({project, project.ends_with('/') ? "" : "/", kDefaultPrefix}),
      environment);
}

std::string prefix_below(const std::string& top, std::string_view environment) {
  return environment.empty() ? top : concat({top, "/", kNamedPrefixes, "/", environment});
}

std::string lock_name(std::string_view environment) {
  return environment.empty() ? std::string(kLockFile) : concat({"envctl.", environment, ".lock"});
}

std::string command_for(std::string_view verb, std::string_view prefix) {
  const std::string_view hidden = hidden_folder_of(prefix);
  if (hidden.empty() || hidden == prefix) return concat({"envctl ", verb});
  return concat({"envctl ", verb, " --env ", name_of(prefix)});
}

std::string_view hidden_folder_of(std::string_view prefix) {
  if (name_of(folder_of(prefix)) == kNamedPrefixes) prefix = folder_of(folder_of(prefix));
  return name_of(prefix) == kDefaultPrefix ? prefix : "";
}

std::optional<std::string> project_around(std::string_view prefix) {
  const std::string_view hidden = hidden_folder_of(prefix);
  if (hidden.empty()) return std::nullopt;
  if (is_project(folder_of(hidden))) return std::string(folder_of(hidden));
  const auto noted = sys::read_file(concat({folder_of(hidden), "/", kProjectNote}));
  return noted && prefix_in(*noted, "") == hidden ? noted : std::nullopt;
}

std::string project_of(const std::string& generation) {
  if (auto project = project_around(folder_of(generation))) return *project;
  std::string last = sys::read_file(concat({generation, "/", kProjectPathFile})).value_or("");
  return !last.empty() && is_project(last) ? last : nearest_project().value_or(last);
}

}  // namespace envctl::launch
