#include "store/session.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "store/location.hpp"

namespace envctl::store {
namespace {

// Checked after it is made, since another user may have come first.
void make_store(const Path& folder, std::optional<gid_t> group) {
  make_protected_folders(folder);
  if (group) open_to_group(folder.parent_path(), *group), open_to_group(folder, *group);
  std::optional<std::string> exposure = why_unsafe(folder);
  struct stat status{};
  if (::stat(folder.c_str(), &status) == 0 && status.st_uid != ::geteuid() && !exposure &&
      ::access(folder.c_str(), W_OK) != 0) {
    exposure = "it is another user's";
  }
  if (exposure) {
    throw Error("cannot use the store `{}`, because {}", folder, *exposure)
        .hint("set ENVCTL_CACHE to a directory that only you can change");
  }
  for (const char* name : {kEntriesFolder, kLocksFolder, kScratchFolder, kUsersFolder}) {
    make_protected_folders(folder / name);
    if (group) open_to_group(folder / name, *group);
  }
}

}  // namespace

std::string checked_key(const std::string& key) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.+";
  if (key.empty() || key.size() > 200 || key[0] == '.' ||
      key.find_first_not_of(kAllowed) != std::string::npos) {
    throw Error("`{}` is not a valid store key", key);
  }
  return key;
}

Path retire_entry(const Path& entry) {
  Path retired = entry.parent_path() / (".old-" + random_name());
  if (::rename(entry.c_str(), retired.c_str()) == 0) return retired;
  if (errno == ENOENT) return {};
  if (errno != ENOSPC && errno != EDQUOT) throw os_error("remove", entry);
  // Even a new name can need a block.
  remove_tree(entry / "index");
  remove_tree(entry);
  return {};
}

Store::Session::~Session() {
  if (heartbeat_) try_remove(scratch_);
}

const Path& Store::Session::begin() {
  const std::lock_guard lock(mutex_);
  if (heartbeat_) return scratch_;
  make_store(own, group);
  // What a killed create left may be the very room that its retry needs.
  remove_abandoned_in(own / kScratchFolder, kSessionSilence);
  scratch_ = own / kScratchFolder / owner_name();
  if (::mkdir(scratch_.c_str(), 0700) != 0)
    throw os_error("write to the store", scratch_.parent_path());
  // Another member's `gc` reads the holds, and cannot guess the other names.
  if (group) ::chmod(scratch_.c_str(), S_ISGID | 0710);
  heartbeat_.emplace(scratch_);
  return scratch_;
}

void Store::Session::hold(const Strings& keys) {
  const Path holds = begin() / kHoldsFile;
  const std::lock_guard lock(mutex_);
  std::string lines;
  for (const std::string& key : keys) {
    if (!held_.contains(checked_key(key))) lines += key + "\n";
  }
  if (lines.empty()) return;
  // Closing it is what shows it to other nodes.
  Fd fd = open_file(holds, O_WRONLY | O_CREAT | O_APPEND);
  if (group) open_to_group(holds, *group);
  write_all(fd, lines, holds);
  fd.close(holds);
  if (is_folder(own / kCollectorLock)) FileLock::acquire(own / kCollectorLock);
  held_.insert(keys.begin(), keys.end());
}

}  // namespace envctl::store
