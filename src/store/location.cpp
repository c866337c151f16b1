#include "store/location.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/variables.hpp"
#include "project/config.hpp"

namespace envctl::store {
namespace {

constexpr int kMaxSymlinks = 40;

std::optional<struct stat> status_of(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

// In a user namespace root has another number, but still owns `/`.
bool is_trusted_owner(uid_t owner) {
  return owner == ::geteuid() || owner == 0 || owner == status_of("/")->st_uid;
}

bool is_open_to_all(const struct stat& folder) {
  return S_ISDIR(folder.st_mode) && (folder.st_mode & S_IWOTH) != 0;
}

std::optional<std::string> exposure_along(const Path& path, int symlinks) {
  Path reached = "/";
  bool hidden = false;  // Below a folder that others cannot enter, modes do not matter.
  for (const Path& part : path.relative_path()) {
    const auto parent = status_of(reached);
    if (!parent) return std::nullopt;
    hidden = hidden || (is_trusted_owner(parent->st_uid) && (parent->st_mode & 0011) == 0);
    const bool open = !hidden && is_open_to_all(*parent);
    if (open && (parent->st_mode & S_ISVTX) == 0) {
      return fmt::format("any user can replace what is in `{}`", reached);
    }
    const Path next = absolute_path(reached / part);
    const auto child = status_of(next);
    if (!child) return std::nullopt;
    if (open && !is_trusted_owner(child->st_uid)) {
      return fmt::format("another user created `{}`, in a directory that anyone can write to",
                         next);
    }
    if (S_ISLNK(child->st_mode)) {
      if (symlinks == kMaxSymlinks) return fmt::format("`{}` is a symlink loop", next);
      const Path target = fs::absolute(fs::read_symlink(next), reached);
      if (auto exposure = exposure_along(target, symlinks + 1)) return exposure;
      reached = fs::weakly_canonical(next);
    } else {
      reached = next;
    }
  }
  const auto last = status_of(reached);
  if (symlinks == 0 && !hidden && last && is_open_to_all(*last)) {
    return fmt::format("any user can write to `{}`", reached);
  }
  return std::nullopt;
}

std::optional<Path> named_store() {
  const std::string named = read_site_config().store.get();
  return named.empty() ? std::nullopt : std::optional(absolute_path(named));
}

// Whether the store is this user's to write, or could be made so.
bool is_ours(const Path& root) {
  Path path = root / kStoreVersion;
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && status.st_uid != ::geteuid() && !group_of_store(path))
    return false;
  while (::stat(path.c_str(), &status) != 0 && errno == ENOENT) path = path.parent_path();
  return ::access(path.c_str(), W_OK | X_OK) == 0;
}

std::vector<Path> default_roots() {
  std::vector<Path> roots;
  const std::string cache = variable("XDG_CACHE_HOME").value_or("");
  if (cache.starts_with('/')) roots.push_back(absolute_path(cache) / "envctl");
  if (const auto home = variable("HOME")) roots.push_back(absolute_path(*home) / ".cache/envctl");
  // Compute nodes often mount the home folder read-only.
  roots.push_back(absolute_path(variable("TMPDIR").value_or("/tmp")) /
                  fmt::format("envctl-store-{}", ::geteuid()));
  return roots;
}

}  // namespace

std::optional<std::string> why_unsafe(const Path& path) {
  return exposure_along(path, 0);
}

Location locate_store(Reporter& reporter) {
  std::vector<Path> roots = default_roots();
  const auto named = named_store();
  if (named) roots.insert(roots.begin(), *named);
  Location location;
  for (const Path& root : roots) {
    const bool chosen = named && &root == roots.data();
    if (const auto exposure = why_unsafe(root / kStoreVersion)) {
      reporter.warn(
          fmt::format("not using the store `{}`, because {}; set ENVCTL_CACHE to a directory "
                      "that only its owner can change",
                      root, *exposure));
    } else if (is_ours(root) || (chosen && !is_folder(root))) {
      // A named store that cannot be made is an error, when the time comes, and not passed over.
      location.own = root;
      return location;
    } else if (location.shared.empty() && is_folder(root / kStoreVersion)) {
      location.shared = root;
      if (chosen)
        reporter.note(
            fmt::format("You can only read the store {0}, so new packages go into your own; to "
                        "share it, its owner runs `chmod g+w {0}` and `envctl gc`",
                        shell_quote(root.native())));
    }
  }
  throw Error("there is no directory that is safe and writable for the store")
      .hint("set ENVCTL_CACHE to a directory of your own");
}

void require_named_store_usable() {
  const auto named = named_store();
  if (!named) return;
  const Path& root = *named;
  auto objection = why_unsafe(root / kStoreVersion);
  if (!objection && is_folder(root) && !is_ours(root) && !is_folder(root / kStoreVersion)) {
    objection = "you cannot write there";
  }
  if (!objection) return;
  throw Error("cannot use the store `{}` that {} names, because {}", root,
              read_site_config().store.origin, *objection)
      .hint("correct that; or unset ENVCTL_CACHE to clean the default store");
}

std::vector<Path> possible_stores() {
  std::vector<Path> roots = default_roots();
  if (const auto named = named_store()) roots.push_back(*named);
  for (Path& root : roots) root /= kStoreVersion;
  return roots;
}

std::optional<gid_t> group_of_store(const Path& folder) {
  struct stat status{};
  const Path root = nearest_existing(folder.parent_path());
  if (folder.parent_path() != named_store() || ::stat(root.c_str(), &status) != 0 ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != S_IWGRP ||
      ::group_member(status.st_gid) + (::getegid() == status.st_gid ? 1 : 0) == 0)
    return std::nullopt;
  return status.st_gid;
}

void open_to_group(const Path& path, gid_t group) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return;
  if (status.st_gid != group && ::lchown(path.c_str(), -1, group) != 0) return;
  const mode_t wanted = S_ISDIR(status.st_mode) ? S_IRWXG | S_ISGID : S_IRGRP;
  if ((status.st_mode & wanted) != wanted) ::chmod(path.c_str(), status.st_mode | wanted);
}

void make_protected_folders(const Path& path) {
  if (is_folder(path)) return;
  make_protected_folders(path.parent_path());
  if (::mkdir(path.c_str(), 0755) == 0) return;
  const int cause = errno;
  if (!is_folder(path)) throw os_error("create the store's directory", path, cause);
}

}  // namespace envctl::store
