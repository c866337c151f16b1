#include "store/maintenance.hpp"

#include <unordered_map>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "store/audit.hpp"
#include "store/index.hpp"
#include "store/location.hpp"
#include "store/session.hpp"

namespace envctl::store {
namespace {

// An environment is remembered just before it gets its name.
constexpr time_t kUserGraceSeconds = 3600;

// A store has no marker, and ENVCTL_CACHE may name any folder, so each thing is known by itself. A
// damaged entry may have nothing left but its name and its layout.
bool is_entry(const Path& folder) {
  const std::string name = folder.filename().native();
  if (name.starts_with(".old-")) return is_hex(name.substr(5), 16);
  if (fs::is_symlink(folder)) return false;
  const bool is_named_so = std::ranges::any_of(split(name, '-'), [](std::string_view part) {
    part = split_once(part, ".").first;
    return is_hex(part, 64) || is_hex(part, 40);
  });
  const auto is_part = [](const std::string& each) { return each == "files" || each == "index"; };
  if (is_named_so && is_folder(folder) && std::ranges::all_of(list_folder(folder), is_part))
    return true;
  return is_file(folder / "index") && has_index_magic(MappedFile(folder / "index").bytes());
}

std::optional<FileLock> lock_unless_full(const Path& path) {
  try {
    return FileLock::acquire(path);
  } catch (const Error& error) {
    // No create can start on a full disk either.
    if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    return std::nullopt;
  }
}

class Collector {
 public:
  Collector(const Store& store, bool dry_run)
      : store_(store.folder()), caches_(store.cache_path("uv").parent_path()), dry_run_(dry_run) {}

  Garbage run() {
    {
      const auto lock = dry_run_ ? std::nullopt : lock_unless_full(store_ / kCollectorLock);
      // In this order, since a create remembers its environment before it lets go of its keys.
      read_sessions();
      read_users();
      choose_entries();
      if (!is_in_use_) choose_index_caches();
    }
    parallel_for(doomed_.size(), [&](size_t index) {
      measure(doomed_[index]);
      if (!dry_run_) try_remove(doomed_[index]);
    });
    if (dry_run_) return std::move(garbage_);
    for (const std::string& name : list_folder(store_ / kLocksFolder)) clear_lock(name);
    return std::move(garbage_);
  }

 private:
  void keep(std::string_view keys) {
    for (const std::string_view key : split_words(keys)) kept_.emplace(key);
  }

  void read_sessions() {
    for (const std::string& name : list_folder(store_ / kScratchFolder)) {
      const Path folder = store_ / kScratchFolder / name;
      if (is_abandoned(folder, kSessionSilence)) {
        doomed_.push_back(folder);
        ++garbage_.scratch_folders;
      } else {
        keep(read_file_if_exists(folder / kHoldsFile).value_or(""));
        is_in_use_ = true;
      }
    }
  }

  void read_users() {
    for (const std::string& name : list_folder(store_ / kUsersFolder)) {
      const Path file = store_ / kUsersFolder / name;
      if (!is_hex(name, 32) || !is_file(file)) continue;
      const std::string text = read_file_if_exists(file).value_or("");
      const auto [keys, user] = split_once(text, "\n\n");
      if (!text.empty() && !sha256(user).starts_with(name)) continue;
      struct stat status{};
      // One that cannot be examined just now may well be there.
      if (::stat(std::string(user).c_str(), &status) == 0 ||
          (errno != ENOENT && errno != ENOTDIR)) {
        keep(keys);
      } else if (!dry_run_ && ::stat(file.c_str(), &status) == 0 &&
                 ::time(nullptr) - status.st_mtime > kUserGraceSeconds) {
        try_remove(file);
      }
    }
  }

  void choose_entries() {
    for (const std::string& name : list_folder(store_ / kEntriesFolder)) {
      const Path entry = store_ / kEntriesFolder / name;
      if (kept_.contains(name) || !is_entry(entry)) continue;
      const bool retired = name.starts_with('.');
      doomed_.push_back(dry_run_ || retired ? entry : retire_entry(entry));
      if (retired) {
        ++garbage_.scratch_folders;
      } else {
        garbage_.keys.push_back(name);
      }
    }
  }

  // uv keeps whole sdists unpacked, which soon counts against a quota of files.
  void choose_index_caches() {
    // Python puts its own into the default store.
    std::set<Path> hints{caches_ / "hints"};
    for (const Path& each : possible_stores()) hints.insert(each / kCachesFolder / "hints");
    std::ranges::copy_if(hints, std::back_inserter(doomed_),
                         [](const Path& each) { return ::access(each.c_str(), W_OK) == 0; });
    const Path caches = caches_ / "uv";
    for (const std::string& name : list_folder(caches)) {
      if (is_hex(name, 16) && is_file(caches / name / "CACHEDIR.TAG"))
        doomed_.push_back(caches / name);
    }
  }

  // A file is freed once the last of its links has been counted.
  void measure(const Path& folder) {
    std::unordered_map<ino_t, nlink_t> links;
    uint64_t bytes = 0;
    uint64_t files = 0;
    boost::system::error_code gone;
    for (fs::recursive_directory_iterator walk(folder, gone), end; !gone && walk != end;
         walk.increment(gone)) {
      struct stat status{};
      if (::lstat(walk->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      if (status.st_nlink > 1 && ++links[status.st_ino] < status.st_nlink) continue;
      bytes += status.st_size;
      ++files;
    }
    const std::lock_guard lock(mutex_);
    garbage_.bytes += bytes;
    garbage_.files += files;
  }

  // Taking a lock and letting go removes what a dead holder left.
  void clear_lock(const std::string& name) const {
    if (!is_folder(store_ / kLocksFolder / name)) return;
    try {
      FileLock::try_acquire(store_ / kLocksFolder / name);
    } catch (const Error& error) {
      if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    }
  }

  Path store_;
  Path caches_;
  bool dry_run_;
  bool is_in_use_ = false;
  std::set<std::string> kept_;
  std::vector<Path> doomed_;
  std::mutex mutex_;
  Garbage garbage_;
};

}  // namespace

Garbage collect_garbage(const Store& store, bool dry_run) {
  if (const auto group = dry_run ? std::nullopt : group_of_store(store.folder())) {
    for (const char* name : {"", kEntriesFolder, kLocksFolder, kScratchFolder, kUsersFolder})
      open_to_group(store.folder() / name, *group);
  }
  return is_folder(store.folder()) ? Collector(store, dry_run).run() : Garbage();
}

Strings all_keys(const Store& store) {
  Strings keys = list_folder(store.folder() / kEntriesFolder);
  std::erase_if(keys, [&](const std::string& name) {
    return name.starts_with('.') || !is_entry(store.folder() / kEntriesFolder / name);
  });
  return keys;
}

std::vector<Path> users_of(const Path& store) {
  std::vector<Path> users;
  for (const std::string& name : list_folder(store / kUsersFolder)) {
    if (!is_hex(name, 32)) continue;
    const std::string text = read_file_if_exists(store / kUsersFolder / name).value_or("");
    if (const Path user = std::string(split_once(text, "\n\n").second); is_folder(user))
      users.push_back(user);
  }
  return users;
}

std::vector<Damage> verify(const Store& store, const Strings& keys, Reporter& reporter) {
  std::vector<Damage> damage;
  std::vector<Entry> entries;
  uint64_t total = 0;
  for (const std::string& key : std::set(keys.begin(), keys.end())) {
    const Path folder = store.folder() / kEntriesFolder / checked_key(key);
    if (std::optional<Entry> entry = read_entry(folder)) {
      total += entry->size();
      entries.push_back(std::move(*entry));
    } else if (is_folder(folder)) {
      damage.push_back({key});
    }
  }
  Step step(reporter, "Verifying the store", total, Reporter::Unit::bytes);
  std::vector<Audit> audits = audit(entries, AuditLevel::content, &step);
  for (size_t index = 0; index < entries.size(); ++index) {
    Strings& paths = audits[index].damaged;
    // One that `gc` took meanwhile is absent, not damaged.
    if (!paths.empty() && is_folder(entries[index].root.parent_path())) {
      damage.push_back({entries[index].key, std::move(paths)});
    }
  }
  std::ranges::sort(damage, {}, &Damage::key);
  return damage;
}

void evict(const Store& store, const std::string& key) {
  try_remove(retire_entry(store.folder() / kEntriesFolder / checked_key(key)));
}

}  // namespace envctl::store
