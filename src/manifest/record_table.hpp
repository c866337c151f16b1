// A manifest's records by the names that they answer to. A built-in `[[package]]` is parsed only
// when it is first asked for, so a command pays for the packages that it reaches and no others.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/embedded.hpp"
#include "manifest/rule.hpp"

namespace envctl {

/// Whether to read a package, by all the names that its file has (its own first) and its version.
using RecordFilter = std::function<bool(const Strings& names, const Version& version)>;

/// For one thread. Records keep their addresses, and have `rules` applied when they are handed out.
class RecordTable {
 public:
  /// It passes over the built-in records that do not suit `arch`.
  explicit RecordTable(Arch arch = Arch::x86_64) : arch_(arch) {}
  RecordTable(RecordTable&&) = default;
  RecordTable& operator=(RecordTable&&) = default;

  Arch arch() const { return arch_; }

  /// It replaces an earlier record of the same identity.
  void add(Record record) { added_.push_back(std::move(record)); }
  /// A file `packages/SOURCE/NAME.toml`, as `envctl manifest add` writes it.
  void add_unread(const EmbeddedFile& file) { unread_.push_back({&file}); }

  /// With a filter, the result holds at least those that pass it, and lasts until the next call.
  std::span<const Record* const> offering(std::string_view name, std::span<const Rule> rules,
                                          const RecordFilter& filter);
  std::vector<const Record*> all(bool with_conda, std::span<const Rule> rules);

 private:
  struct UnreadFile {
    const EmbeddedFile* file;
    Strings names;
    /// The version and the text of each table that is still to be read, once the file is split.
    std::optional<std::vector<std::pair<Version, std::string_view>>> tables;
  };

  void take_added(std::span<const Rule> rules);
  void index_unread(std::span<const Rule> rules);
  std::vector<Record> read(UnreadFile& unread, std::span<const Rule> rules,
                           const RecordFilter& filter) const;
  void insert(Record record);

  Arch arch_;
  std::vector<Record> added_;
  std::vector<UnreadFile> unread_;
  std::multimap<std::string, size_t, std::less<>> unread_by_name_;
  std::deque<Record> records_;
  std::map<std::string, std::vector<const Record*>, std::less<>> by_name_;
};

}  // namespace envctl
