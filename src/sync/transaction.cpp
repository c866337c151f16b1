#include "sync/transaction.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "launch/names.hpp"

namespace envctl::sync {
namespace {

// ".envctl.lock.next-g7" is the lock that goes with generation g7, and ".envctl.toml.next-dev.g7"
// the project file that goes with g7 of the environment `dev`.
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

struct Pending {
  std::string environment;
  std::string generation;
};

std::vector<Pending> pending_changes(const Path& file) {
  std::vector<Pending> found;
  const std::string stem = next_stem(file);
  for (const std::string& name : list_folder(file.parent_path())) {
    if (!name.starts_with(stem)) continue;
    const std::string rest = name.substr(stem.size());
    const size_t start = rest.rfind('.') + 1;
    if (rest[start] == 'g' && parse_number(rest.substr(start + 1)))
      found.push_back({rest.substr(0, start == 0 ? 0 : start - 1), rest.substr(start)});
  }
  return found;
}

Path next_of(const Path& file, const Workspace& workspace, const std::string& generation) {
  const std::string& name = workspace.environment();
  return file.parent_path() / (next_stem(file) + (name.empty() ? "" : name + ".") + generation);
}

bool edited_since(const Path& file, const Path& next) {
  struct stat ours{}, theirs{};
  return ::stat(file.c_str(), &theirs) == 0 && ::stat(next.c_str(), &ours) == 0 &&
         std::tie(theirs.st_mtim.tv_sec, theirs.st_mtim.tv_nsec) >
             std::tie(ours.st_mtim.tv_sec, ours.st_mtim.tv_nsec);
}

// It is written in place, so that a kill leaves nothing that `recover` would not clear away.
void write_next(const Path& file, const Path& next, const std::string& text) {
  remove_tree(next);
  Fd fd = open_file(next, O_WRONLY | O_CREAT | O_EXCL);
  struct stat old{};
  if (::stat(file.c_str(), &old) == 0) ::fchmod(fd.get(), old.st_mode & 0777);
  write_all(fd, text, file);
  if (::fsync(fd.get()) != 0 && errno != EINVAL) throw os_error("write", file);
  fd.close(file);
}

// A project may be read-only, as with `--locked --prefix DIR`, and several may use one prefix.
std::vector<FileLock> lock_project(const Workspace& workspace) {
  std::vector<FileLock> locks;
  std::set places{workspace.folder() / std::string(launch::kDefaultPrefix)};
  if (workspace.prefix() != workspace.default_prefix()) places.insert(workspace.prefix());
  for (const Path& place : places) {
    if (::access(place.parent_path().c_str(), W_OK) != 0 && errno != ENOENT) continue;
    locks.push_back(FileLock::acquire(place.native() + ".busy", [&] {
      workspace.reporter().note("Waiting for another envctl that is changing this project");
    }));
  }
  return locks;
}

// Each of the project's files, with a generation's copy of it.
std::array<std::pair<Path, Path>, 2> copies_in(const Workspace& workspace,
                                               const env::Generation& generation) {
  const auto [lock, project] = files_of(workspace);
  return {{{lock, generation.lock_file()}, {project, generation.project_file()}}};
}

// Returns whether it finished a change.
bool recover(const Workspace& workspace) {
  bool has_finished = false;
  const env::Generation live =
      env::Prefix(workspace.prefix()).current().value_or(env::Generation());
  for (const auto& [file, copy] : copies_in(workspace, live)) {
    for (const auto& [environment, generation] : pending_changes(file)) {
      if (environment != workspace.environment()) continue;
      const Path next = next_of(file, workspace, generation);
      if (generation == live.name && read_file(next) == read_file_if_exists(copy) &&
          !edited_since(file, next)) {
        rename_path(next, file);
        has_finished = true;
      } else {
        try_remove(next);
      }
    }
  }
  return has_finished;
}

}  // namespace

Transaction::Transaction(const Workspace& workspace)
    : workspace_(workspace), locks_(lock_project(workspace)), has_recovered_(recover(workspace)) {
  for (const Pending& each : pending_changes(real_place(workspace.project_file())))
    recover(workspace.of_environment(each.environment));
  for (const Path& file : files_of(workspace)) texts_[file] = read_file_if_exists(file);
}

void Transaction::require_unedited(const Path& file) const {
  if (!has_changed(file)) return;
  throw Error("`{}` was edited while envctl was running, so nothing was changed", file)
      .hint("run the command again; what was fetched and built is kept");
}

void Transaction::write(const Path& file, const std::string& text) const {
  if (read_file_if_exists(file) == text) return;
  if (texts_.contains(real_place(file))) require_unedited(real_place(file));
  write_output(file, text);
}

void Transaction::commit(const env::Generation& generation) const {
  for (const Path& file : files_of(workspace_)) require_unedited(file);
  try {
    for (const auto& [file, copy] : copies_in(workspace_, generation)) {
      const std::string text = read_file(copy);
      if (read_file_if_exists(file) != text)
        write_next(file, next_of(file, workspace_, generation.name), text);
    }
    env::Prefix(workspace_.prefix()).switch_to(generation);
  } catch (const std::exception&) {
    recover(workspace_);
    throw;
  }
  for (const Path& file : files_of(workspace_)) {
    const Path next = next_of(file, workspace_, generation.name);
    // An edit of the last moment wins, and the next `create` applies it.
    if (is_file(next)) has_changed(file) ? remove_tree(next) : rename_path(next, file);
  }
}

bool Transaction::has_changed(const Path& file) const {
  const auto before = texts_.find(file);
  return before == texts_.end() || before->second != read_file_if_exists(file);
}

bool needs_recovery(const Workspace& workspace) {
  return std::ranges::any_of(files_of(workspace),
                             [](const Path& file) { return !pending_changes(file).empty(); });
}

}  // namespace envctl::sync
