#include "store/store.hpp"

#include <sys/stat.h>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "store/audit.hpp"
#include "store/index.hpp"
#include "store/location.hpp"
#include "store/session.hpp"
#include "store/unpack.hpp"

namespace envctl::store {
namespace {

void save_new_times(const Entry& entry) {
  try {
    replace_file(entry.root.parent_path() / "index", format_index(entry.members), 0444);
    share_like_parent(entry.root.parent_path() / "index");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the files are only read again next time
  }
}

// Fills the gaps in `found` with the intact entries of one store.
void find_in(const Path& store, bool writable, const Strings& keys,
             std::vector<std::optional<Entry>>& found) {
  // One that is not read stays empty.
  std::vector<Entry> read(keys.size());
  parallel_for(keys.size(), [&](size_t index) {
    if (found[index]) return;
    read[index] = read_entry(store / kEntriesFolder / keys[index]).value_or(Entry());
  });
  const std::vector<Audit> audits = audit(read, AuditLevel::quick);
  for (size_t index = 0; index < keys.size(); ++index) {
    if (read[index].key.empty() || !audits[index].damaged.empty()) continue;
    if (audits[index].retimed && writable) save_new_times(read[index]);
    found[index] = std::move(read[index]);
  }
}

Entry find_or_publish(const Store& store, const std::string& key,
                      const std::function<void(EntryWriter&)>& fill) {
  if (std::optional<Entry> entry = store.find(key)) return std::move(*entry);
  const FileLock lock = FileLock::acquire(store.lock_path(key));
  if (std::optional<Entry> entry = store.find(key)) return std::move(*entry);
  return store.publish(key, fill);
}

}  // namespace

Store Store::open(Reporter& reporter) {
  const Location location = locate_store(reporter);
  return Store(location.own, location.shared);
}

Store::Store(const Path& own, const Path& shared)
    : session_(std::make_shared<Session>(
          absolute_path(own) / kStoreVersion,
          shared.empty() ? Path() : absolute_path(shared) / kStoreVersion)) {}

const Path& Store::folder() const {
  return session_->own;
}

std::optional<Entry> Store::find(const std::string& key) const {
  return std::move(find_all({key})[0]);
}

std::vector<std::optional<Entry>> Store::find_all(const Strings& keys) const {
  session_->hold(keys);
  std::vector<std::optional<Entry>> found(keys.size());
  find_in(session_->own, true, keys, found);
  if (!session_->shared.empty()) find_in(session_->shared, false, keys, found);
  return found;
}

void Store::refresh() const {
  open_folder(folder() / kEntriesFolder);
}

bool Store::has(const std::string& key) const {
  const auto is_in = [&](const Path& store) {
    return !store.empty() && is_file(store / kEntriesFolder / checked_key(key) / "index");
  };
  return is_in(session_->own) || is_in(session_->shared);
}

Entry Store::produce(const std::string& key, const std::function<void(const Path&)>& fill) const {
  return find_or_publish(*this, key, [&](EntryWriter& writer) {
    fill(writer.root());
    writer.adopt();
  });
}

Entry Store::add_archive(const std::string& key, const Path& archive) const {
  return find_or_publish(*this, key, [&](EntryWriter& writer) {
    fetch::FileStream bytes(archive);
    with_context(archive.native(),
                 [&] { unpack({archive.native(), bytes, archive, usable_cpus()}, writer); });
  });
}

TempFolder Store::scratch() const {
  return TempFolder(session_->begin(), "");
}

Path Store::cache_folder(std::string_view name) const {
  session_->begin();
  if (session_->group) ::mkdir(cache_path(name).parent_path().c_str(), 0700);
  make_protected_folders(cache_path(name));
  return cache_path(name);
}

Path Store::cache_path(std::string_view name) const {
  // Logs and the clients' caches may show a member's logins.
  const std::string caches =
      session_->group ? fmt::format("{}-{}", kCachesFolder, ::geteuid()) : kCachesFolder;
  return folder() / caches / checked_key(std::string(name));
}

void Store::remember(const Path& user, const Strings& keys) const {
  const std::string path = absolute_path(user).native();
  const Path draft = session_->begin() / random_name();
  write_file(draft, fmt::format("{}\n\n{}", fmt::join(keys, " "), path), 0644);
  if (session_->group) open_to_group(draft, *session_->group);
  rename_path(draft, folder() / kUsersFolder / sha256(path).substr(0, 32));
}

Path Store::lock_path(const std::string& key) const {
  session_->begin();
  return folder() / kLocksFolder / checked_key(key);
}

Entry Store::publish(const std::string& key, const std::function<void(EntryWriter&)>& fill) const {
  session_->hold({key});
  const TempFolder work = scratch();
  const Path& draft = work.path();
  ::chmod(draft.c_str(), 0755);
  make_protected_folders(draft / "files");
  EntryWriter writer(draft / "files");
  fill(writer);
  const Path place = folder() / kEntriesFolder / key;
  Entry entry{.key = key, .root = place / "files", .members = writer.finish()};
  write_file(draft / "index", format_index(entry.members), 0444);

  if (const auto group = session_->group) {
    open_to_group(draft, *group);
    for (const auto& each : fs::recursive_directory_iterator(draft))
      open_to_group(each.path(), *group);
  }
  while (::rename(draft.c_str(), place.c_str()) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
      throw os_error("move into place", place);
    if (std::optional<Entry> winner = find(key)) return std::move(*winner);
    try_remove(retire_entry(place));
  }
  return entry;
}

}  // namespace envctl::store
