#include "ops/commit.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace envctl::ops {
namespace {

// ".envctl.lock.next-g7" is the lock that goes with generation g7.
std::string next_stem(const Path& file) {
  return fmt::format(".{}.next-", file.filename());
}

// A project file that is a link stays one.
Path real_place(const Path& file) {
  return fs::is_symlink(file) ? fs::weakly_canonical(file) : file;
}

std::array<Path, 2> files_of(const Workspace& workspace) {
  return {real_place(workspace.lock_file()), real_place(workspace.project_file())};
}

Strings pending_generations(const Path& file) {
  Strings generations;
  const std::string stem = next_stem(file);
  for (const std::string& name : list_folder(file.parent_path())) {
    if (name.starts_with(stem)) generations.push_back(name.substr(stem.size()));
  }
  return generations;
}

Path next_of(const Path& file, const std::string& generation) {
  return file.parent_path() / (next_stem(file) + generation);
}

bool edited_since(const Path& file, const Path& next) {
  struct stat ours{}, theirs{};
  return ::stat(file.c_str(), &theirs) == 0 && ::stat(next.c_str(), &ours) == 0 &&
         std::tie(theirs.st_mtim.tv_sec, theirs.st_mtim.tv_nsec) >
             std::tie(ours.st_mtim.tv_sec, ours.st_mtim.tv_nsec);
}

FileLock lock_project(const Workspace& workspace) {
  // A project that is only read, as with `--locked --prefix DIR`, is guarded beside its prefix.
  const bool writable = ::access(workspace.folder().c_str(), W_OK) == 0;
  const Path place = writable ? workspace.folder() / ".envctl" : workspace.prefix();
  return FileLock::acquire(place.native() + ".busy", [&] {
    workspace.reporter().note("Waiting for another envctl that is changing this project");
  });
}

}  // namespace

Transaction::Transaction(const Workspace& workspace)
    : workspace_(workspace), lock_(lock_project(workspace)) {
  settle();
}

void Transaction::settle() const {
  const auto live = env::Prefix(workspace_.prefix()).current();
  for (const Path& file : files_of(workspace_)) {
    for (const std::string& generation : pending_generations(file)) {
      const Path next = next_of(file, generation);
      if (live && live->name == generation && !edited_since(file, next)) {
        rename_path(next, file);
      } else {
        remove_tree(next);
      }
    }
  }
}

void Transaction::commit(const env::Generation& generation) const {
  const auto [lock, project] = files_of(workspace_);
  std::vector<Path> changed;
  try {
    for (const auto& [file, source] :
         {std::pair(lock, generation.lock_file()), std::pair(project, generation.project_file())}) {
      const std::string text = read_file(source);
      if (read_file_if_exists(file) == text) continue;
      replace_file(next_of(file, generation.name), text);
      changed.push_back(file);
    }
    env::Prefix(workspace_.prefix()).switch_to(generation);
  } catch (const std::exception&) {
    settle();
    throw;
  }
  for (const Path& file : changed) rename_path(next_of(file, generation.name), file);
}

bool has_unsettled_change(const Workspace& workspace) {
  return std::ranges::any_of(files_of(workspace),
                             [](const Path& file) { return !pending_generations(file).empty(); });
}

}  // namespace envctl::ops
