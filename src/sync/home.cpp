#include "sync/home.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"
#include "project/config.hpp"

namespace envctl::sync {
namespace {

constexpr std::array kLinkedParts{"bin", "lib", "envs"};

Path local_home(const Path& project) {
  return project / std::string(launch::kDefaultPrefix);
}

// Empty if there is no link.
Path linked_home(const Path& project) {
  boost::system::error_code none;
  return fs::read_symlink(local_home(project) / launch::kElsewhereLink, none);
}

Path note_of(const Path& home) {
  return home.parent_path() / launch::kProjectNote;
}

bool has_environments(const Path& local) {
  return !fs::is_symlink(local / launch::kElsewhereLink) &&
         (is_file(local / "format") || is_folder(local / "envs") || is_file(local / "current"));
}

void remove_links(const Path& local) {
  if (!fs::is_symlink(local / launch::kElsewhereLink)) return;
  for (const char* name : kLinkedParts) ::unlink((local / name).c_str());
  ::unlink((local / launch::kElsewhereLink).c_str());
}

}  // namespace

Path home_of_environments(const Path& project) {
  Path local = local_home(project), linked = launch::prefix_in(project.native(), "");
  if (linked != local || has_environments(local)) return linked;
  const Path folder = read_site_config().environments.value;
  if (folder.empty()) return local;
  // A later project at the same path is another one.
  struct stat facts{};
  ::stat(project.c_str(), &facts);
  const std::string digest = sha256(fmt::format("{} {}", project, facts.st_ino)).substr(0, 8);
  return local_home(folder / fmt::format("{}-{}", project.filename(), digest));
}

void link_home(const Path& project) {
  const Path home = home_of_environments(project), local = local_home(project);
  if (home == local && !has_environments(local)) read_site_config().environments.get();
  if (home == local) return remove_links(local);
  if (read_if_readable(note_of(home)) != project.native()) {
    make_folders(home.parent_path());
    share_like_parent(home.parent_path());
    replace_file(note_of(home), project.native());
  }
  if (linked_home(project) == home) return;
  remove_links(local);
  write_file(local / ".gitignore", "*\n");
  share_like_parent(local);
  fs::create_symlink(home, local / launch::kElsewhereLink);
  for (const char* name : kLinkedParts)
    fs::create_symlink(Path(launch::kElsewhereLink) / name, local / name);
}

void unlink_empty_home(const Path& project) {
  const Path home = linked_home(project), local = local_home(project);
  if (home.empty() || fs::exists(home)) return;
  remove_links(local);
  for (const Path& file : {local / ".gitignore", note_of(home)}) {
    try_remove(file);
    ::rmdir(file.parent_path().c_str());
  }
}

}  // namespace envctl::sync
