#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.hpp"

namespace envctl {

/// Far above any real project file, lock or metadata file.
inline constexpr uint64_t kMaxTextBytes = 64 << 20;

std::string read_file(const Path& path, uint64_t limit = kMaxTextBytes);
std::optional<std::string> read_file_if_exists(const Path& path, uint64_t limit = kMaxTextBytes);
/// Empty if it cannot be read, for whatever reason.
std::string read_if_readable(const Path& path);
/// Reads a file that people write; see `decode_text`.
std::string read_text(const Path& path);

/// Makes a new file, and its folder. An old one is unlinked first, since it may be a hard link.
void write_file(const Path& path, std::string_view bytes, mode_t mode = 0666);
/// Replaces a file by rename, so that readers and crashes see the old text or the new, whole.
void replace_file(const Path& path, std::string_view bytes, mode_t mode = 0666);

/// Writes a file that the user has named. It may be a link, a pipe or a device, and keeps its mode.
void write_output(const Path& path, std::string_view bytes);

void make_folders(const Path& path);
/// Lets a group write a new folder of ours, or read a new file, if it may write the parent,
/// whatever our umask, so that no colleague is locked out of a shared project.
void share_like_parent(const Path& path);
/// `make_folders`, with that for each new one.
void make_shared_folders(const Path& path);
void rename_path(const Path& from, const Path& to);
/// Removes a file or a tree, read-only folders too. Links are not followed; absence is no error.
void remove_tree(const Path& path);
/// The same for a leftover that is in nobody's way. It removes what it can, and says whether that
/// was all: NFS keeps a file that is open, and a colleague's folder may be closed to us.
bool try_remove(const Path& path);

/// The names in a folder, sorted; none if it does not exist.
std::vector<std::string> list_folder(const Path& path);

// These follow links, and answer false for what cannot be examined.
bool is_file(const Path& path);
bool is_folder(const Path& path);

/// The absolute form without `.`, `..` or a final slash. Links are not resolved.
Path absolute_path(const Path& path);
/// The path with a leading `~` or `~USER` as a shell would have it. A shell leaves those alone in
/// quotes, and in `--option=~/x`.
Path expand_home(const std::string& path);

/// Whether `path` is `folder` or lies below it, going by their text.
bool is_within(const Path& path, const Path& folder);

/// `path` if it exists, else the nearest folder above it that does.
Path nearest_existing(const Path& path);

/// Throws if no program can run from there.
void require_programs_allowed(const Path& folder, std::string_view hint);

/// Renames a file or folder to the first free name of `PATH.SUFFIX`, `PATH.SUFFIX.2` and so on.
Path move_aside(const Path& path, std::string_view suffix);

/// True for a relative name that stays below its root: no empty, `.` or `..` part.
bool is_contained(std::string_view name);
/// Sixteen hex digits that no other process on any node will choose.
std::string random_name();

/// A new folder that is removed with its contents unless it is kept.
class TempFolder {
 public:
  /// A private folder under $TMPDIR.
  TempFolder();
  /// `parent/STEM<random>`, with the umask's permissions, so that it can be published by rename.
  explicit TempFolder(const Path& parent, std::string_view stem = ".tmp-");
  TempFolder(TempFolder&& other) noexcept : path_(other.keep()) {}
  TempFolder& operator=(TempFolder&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~TempFolder();

  const Path& path() const { return path_; }
  Path keep() { return std::exchange(path_, {}); }

 private:
  Path path_;
};

}  // namespace envctl
