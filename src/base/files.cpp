#include "base/files.hpp"

#include <dirent.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <random>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/variables.hpp"

namespace envctl {
namespace {

std::string read_open_file(const Fd& fd, const Path& path, uint64_t limit) {
  // The size is only a first guess: files in /proc and pipes report none.
  std::string bytes(std::min(file_size(fd, path), limit) + 1, '\0');
  size_t filled = 0;
  while (true) {
    filled += read_full(fd, std::span(bytes).subspan(filled), path);
    if (filled > limit) {
      throw Error("`{}` is larger than the limit of {}", path, human_bytes(limit))
          .hint("check that this is the right file");
    }
    if (filled < bytes.size()) break;
    bytes.resize(std::max<size_t>(4096, 2 * bytes.size()));
  }
  bytes.resize(filled);
  return bytes;
}

std::vector<std::string> names_in(Fd folder, const Path& path) {
  const auto close = [](DIR* stream) { ::closedir(stream); };
  const std::unique_ptr<DIR, decltype(close)> stream(::fdopendir(folder.get()));
  if (!stream) throw os_error("list", path);
  folder.release();
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

// Works from open folders, so a link swapped in on the way cannot redirect it.
void remove_at(int parent, const char* name, const Path& shown) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
  const int cause = errno;
  const Fd folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder && errno == ENOENT) return;
  if (!folder) throw os_error("remove", shown, errno == ENOTDIR ? cause : errno);
  if (::faccessat(folder.get(), ".", W_OK, 0) != 0) ::fchmod(folder.get(), 0700);
  std::exception_ptr failure;
  for (const std::string& child : names_in(Fd(::fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)), shown)) {
    try {
      remove_at(folder.get(), child.c_str(), shown / child);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  if (::unlinkat(parent, name, AT_REMOVEDIR) != 0 && errno != ENOENT) {
    throw os_error("remove", shown);
  }
}

mode_t type_of(const Path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

}  // namespace

std::string read_file(const Path& path, uint64_t limit) {
  return read_open_file(open_file(path), path, limit);
}

std::optional<std::string> read_file_if_exists(const Path& path, uint64_t limit) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd) return read_open_file(fd, path, limit);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw os_error("open", path);
}

std::string read_if_readable(const Path& path) {
  try {
    return read_file_if_exists(path).value_or("");
  } catch (const Error&) {
    return "";
  }
}

std::string read_text(const Path& path) {
  return decode_text(read_file(path));
}

void write_file(const Path& path, std::string_view bytes, mode_t mode) {
  if (::unlink(path.c_str()) != 0 && errno == ENOENT) make_folders(path.parent_path());
  Fd fd = open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  write_all(fd, bytes, path);
  fd.close(path);
}

void replace_file(const Path& path, std::string_view bytes, mode_t mode) {
  const Path draft = path.parent_path() / (".tmp-" + random_name());
  Fd fd(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) throw os_error("write", path);
  try {
    write_all(fd, bytes, path);
    if (::fsync(fd.get()) != 0 && errno != EINVAL) throw os_error("write", path);
    fd.close(path);
    rename_path(draft, path);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

void write_output(const Path& path, std::string_view bytes) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    make_folders(path.parent_path());
    return replace_file(path, bytes);
  }
  // Where a rename keeps all that the user sees of the file, a full disk cannot leave it cut short.
  boost::system::error_code dangling;
  const Path real = fs::canonical(path, dangling);
  const bool names_a_descriptor = is_within(path.parent_path(), "/dev/fd") ||
                                  is_within(path, "/proc") || path.parent_path() == "/dev";
  if (!dangling && !names_a_descriptor && ::stat(real.c_str(), &status) == 0 &&
      S_ISREG(status.st_mode) && status.st_nlink == 1 && status.st_uid == ::geteuid() &&
      (status.st_mode & S_IWUSR) != 0 && ::access(real.parent_path().c_str(), W_OK) == 0) {
    replace_file(real, bytes, status.st_mode & 0777);
    ::chmod(real.c_str(), status.st_mode & 0777);
    return;
  }
  Fd fd = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(fd, bytes, path);
  fd.close(path);
}

void share_like_parent(const Path& path) {
  struct stat own{}, parent{};
  if (::stat(path.c_str(), &own) != 0) return;
  const bool is_directory = S_ISDIR(own.st_mode);
  if (::stat((is_directory ? path / ".." : path.parent_path()).c_str(), &parent) != 0) return;
  const mode_t wanted = is_directory ? S_IRWXG : S_IRGRP;
  const bool is_groups =
      (parent.st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP && own.st_gid == parent.st_gid;
  if (is_groups && (own.st_mode & wanted) != wanted) ::chmod(path.c_str(), own.st_mode | wanted);
}

void make_folders(const Path& path) {
  if (path.empty() || ::mkdir(path.c_str(), 0777) == 0) return;
  if (errno == ENOENT) {
    make_folders(path.parent_path());
    if (::mkdir(path.c_str(), 0777) == 0) return;
  }
  const int cause = errno;
  if (!is_folder(path)) throw os_error("create the directory", path, cause);
}

void make_shared_folders(const Path& path) {
  if (path.empty() || is_folder(path)) return;
  make_shared_folders(path.parent_path());
  make_folders(path);
  share_like_parent(path);
}

void rename_path(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw os_error("move into place", to);
}

void remove_tree(const Path& path) {
  remove_at(AT_FDCWD, path.c_str(), path);
}

bool try_remove(const Path& path) {
  try {
    remove_tree(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> list_folder(const Path& path) {
  Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder && (errno == ENOENT || errno == ENOTDIR)) return {};
  if (!folder) throw os_error("list", path);
  std::vector<std::string> names = names_in(std::move(folder), path);
  std::ranges::sort(names);
  return names;
}

bool is_file(const Path& path) {
  return type_of(path) == S_IFREG;
}

bool is_folder(const Path& path) {
  return type_of(path) == S_IFDIR;
}

Path absolute_path(const Path& path) {
  std::string text = fs::absolute(path).lexically_normal().native();
  if (text.ends_with("/.")) text.pop_back();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

Path expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string user(split_once(std::string_view(path).substr(1), "/").first);
  std::optional<std::string> home = user.empty() ? variable("HOME") : std::nullopt;
  if (!home) {
    const passwd* account = user.empty() ? ::getpwuid(::geteuid()) : ::getpwnam(user.c_str());
    if (account != nullptr) home = account->pw_dir;
  }
  return home ? *home + path.substr(1 + user.size()) : path;
}

bool is_within(const Path& path, const Path& folder) {
  return path == folder || folder == "/" || path.native().starts_with(folder.native() + "/");
}

Path nearest_existing(const Path& path) {
  Path found = absolute_path(path);
  while (found.has_relative_path() && type_of(found) == 0) found = found.parent_path();
  return found;
}

void require_programs_allowed(const Path& folder, std::string_view hint) {
  const Path existing = nearest_existing(folder);
  struct statvfs disk{};
  if (::statvfs(existing.c_str(), &disk) != 0 || (disk.f_flag & ST_NOEXEC) == 0) return;
  throw Error("no program can run from `{}`, because its file system is mounted `noexec`", existing)
      .hint("{}", hint);
}

Path move_aside(const Path& path, std::string_view suffix) {
  for (int number = 1;; ++number) {
    Path aside =
        fmt::format("{}.{}{}", path, suffix, number == 1 ? "" : fmt::format(".{}", number));
    if (fs::exists(fs::symlink_status(aside))) continue;
    rename_path(path, aside);
    return aside;
  }
}

bool is_contained(std::string_view name) {
  if (name.find('\0') != std::string_view::npos) return false;
  return std::ranges::none_of(split(name, '/'), [](std::string_view part) {
    return part.empty() || part == "." || part == "..";
  });
}

std::string random_name() {
  std::random_device random("/dev/urandom");
  return fmt::format("{:08x}{:08x}", random(), random());
}

TempFolder::TempFolder() {
  const Path parent = absolute_path(variable("TMPDIR").value_or("/tmp"));
  const Path path = parent / ("envctl-" + random_name());
  if (::mkdir(path.c_str(), 0700) != 0) throw os_error("create a temporary directory in", parent);
  path_ = path;
}

TempFolder::TempFolder(const Path& parent, std::string_view stem) {
  make_folders(parent);
  const Path path = parent / fmt::format("{}{}", stem, random_name());
  if (::mkdir(path.c_str(), 0777) != 0) throw os_error("create a directory in", parent);
  path_ = path;
}

TempFolder::~TempFolder() {
  if (!path_.empty()) try_remove(path_);
}

}  // namespace envctl
