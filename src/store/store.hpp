// The store holds trees of read-only files by key: archives by their SHA-256, and what is derived
// from them by a key that names all its inputs. docs/store.md gives the layout.
//
// An entry is made in a scratch folder and published by one rename, so it is whole or absent. Locks
// only save work: two processes that make one entry at once both succeed.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/reporter.hpp"
#include "base/text.hpp"
#include "store/entry.hpp"

namespace envctl::store {

class EntryWriter;

/// Any thread may call any method; copies share their state. `gc` spares every key that was asked
/// for until the last copy is gone, so keep it until the environment is made and `remember`ed.
/// A key is 1 to 200 letters, digits and `-_.+`, and does not start with a dot.
class Store {
 public:
  /// The named one, else `envctl` in the XDG cache. One that is neither ours nor our group's is
  /// only read, and the user's own takes what it lacks. One that others could have planted is
  /// passed over with a warning.
  static Store open(Reporter& reporter);
  /// The store in `own`, and perhaps one that is only read.
  explicit Store(const Path& own, const Path& shared = {});

  /// The writable store's folder, with its version: `…/v1`.
  const Path& folder() const;

  /// Null if the entry is absent, or if a file of it is missing or altered.
  std::optional<Entry> find(const std::string& key) const;
  /// The same for many keys, on all cores.
  std::vector<std::optional<Entry>> find_all(const Strings& keys) const;
  /// Makes what another node has just added visible. NFS remembers that a name was missing until it
  /// sees the directory change, and it looks again when the directory is opened.
  void refresh() const;
  /// Whether there is an entry, without a look at its files.
  bool has(const std::string& key) const;

  /// Finds an entry or makes it, once however many processes race. `fill` writes a tree into the
  /// empty folder that it is given; its files must not be hard links to any that matter.
  Entry produce(const std::string& key, const std::function<void(const Path&)>& fill) const;
  /// Finds an entry or unpacks it from a wheel, conda package, zip or tar (plain, gz, bz2 or zst).
  Entry add_archive(const std::string& key, const Path& archive) const;

  /// A new folder on the store's file system. If this process is killed, `gc` removes it.
  TempFolder scratch() const;
  /// A folder for small files that can be made again; write them with `replace_file`.
  Path cache_folder(std::string_view name) const;
  /// Its path, with nothing made.
  Path cache_path(std::string_view name) const;
  /// Makes `gc` keep these entries for as long as `user`, such as a generation's folder, exists.
  void remember(const Path& user, const Strings& keys) const;

  // The steps of `produce`, for those who make many entries at a time.
  Path lock_path(const std::string& key) const;
  /// Makes an entry, replacing a damaged one. The caller holds its lock.
  Entry publish(const std::string& key, const std::function<void(EntryWriter&)>& fill) const;

 private:
  class Session;

  std::shared_ptr<Session> session_;
};

}  // namespace envctl::store
