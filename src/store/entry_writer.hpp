#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "store/entry.hpp"
#include "store/limits.hpp"
#include "store/reader.hpp"

namespace envctl::store {

/// An entry in the making: it writes files and notes what the index needs as they pass. It makes
/// no symlink, so no name can lead out of it. Threads may add different names at once; a name
/// that is added again is replaced, as tar would have it.
class EntryWriter {
 public:
  /// `root` is a new, empty folder.
  explicit EntryWriter(Path root);

  const Path& root() const { return root_; }
  /// Lowers the limit on its size to what an archive of this size may expand to.
  void limit_expansion(uint64_t archive_size);
  /// From now on, files that match none of these globs are passed over.
  void keep_only(Strings globs) { only_ = std::move(globs); }
  /// Counts bytes that were unpacked but not kept, or throws if they pass the limit.
  void spend(uint64_t bytes);
  void discard(Stream& content);

  void add_file(std::string_view name, bool executable, Stream& content);
  void add_hard_link(std::string_view name, std::string_view original);
  void add_symlink(std::string_view name, std::string_view target);
  void add_folder(std::string_view name);
  void make_executable(std::string_view name);
  /// The regular file with this name, if there is one.
  std::optional<Member> file(std::string_view name);
  /// Takes in what another program wrote below the root, or moved there in its place.
  void adopt();

  /// Checks the links and returns the members, in order.
  std::vector<Member> finish();

 private:
  bool wants(const std::string& path) const { return only_.empty() || glob_match_any(only_, path); }
  void adopt_folder(const std::string& folder, std::vector<std::string>& files);
  void adopt_file(const std::string& path);
  void prepare(const std::string& path, bool on_disk);
  void note_parents(std::string_view path, bool on_disk);
  void record(Member member);
  void check_room(uint64_t bytes) const;
  void check_link(const Member& link) const;

  Path root_;
  Fd root_fd_;
  Strings only_;
  uint64_t allowance_ = kMaxEntryBytes;
  std::atomic<uint64_t> spent_ = 0;
  std::mutex mutex_;
  size_t additions_ = 0;
  std::unordered_map<std::string, Member> members_;
  /// The folders that hold members, and whether each exists on disk.
  std::unordered_map<std::string, bool> parents_;
};

/// An archive's name for a member in plain form; empty for the root. Throws if it would escape.
std::string member_path(std::string_view name);

}  // namespace envctl::store
