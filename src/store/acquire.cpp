#include "store/acquire.hpp"

#include <map>

#include "base/hash.hpp"
#include "base/lock.hpp"
#include "fetch/deliver.hpp"
#include "fetch/fetch.hpp"
#include "spec/wheel.hpp"
#include "store/unpack.hpp"

namespace envctl::store {
namespace {

// One file, and the records that have it.
struct Need {
  std::vector<size_t> takers;
  /// Globs for the part of it that is unpacked; none for all of it.
  Strings only;
  std::string key;
};

// A conda package of which a layout installs only a little, such as glibc out of a whole sysroot,
// is unpacked only so far. Globs that speak of a generation's places cannot be judged here.
Strings part_to_unpack(const Record& record) {
  Strings globs = record.layout.only;
  const bool placed =
      std::ranges::any_of(globs, [](const std::string& glob) { return contains(glob, "{"); });
  if (record.source() != Source::conda_forge || globs.empty() || placed) return {};
  globs.insert(globs.end(), {"info/**", "site-packages/**", "python-scripts/**"});
  return globs;
}

// By the file's hash.
std::map<std::string, Need> needs_of(std::span<const Record> records) {
  std::map<std::string, Need> needs;
  for (size_t index = 0; index < records.size(); ++index) {
    const Record& record = records[index];
    if (record.file.empty()) continue;
    if (record.sha256.empty()) {
      throw Error("{} is locked with no hash", record.label())
          .hint("lock it again with `envctl update`");
    }
    Need& need = needs[record.sha256];
    const Strings only = part_to_unpack(record);
    need.only = need.takers.empty() || need.only == only ? only : Strings();
    need.takers.push_back(index);
    need.key = record.sha256;
    if (!need.only.empty())
      need.key += "-" + sha256(fmt::format("{}", fmt::join(only, "\n"))).substr(0, 16);
  }
  return needs;
}

// A renamed wheel would install one distribution under another's name.
void check_wheel_identity(const Record& record, const Entry& entry) {
  const WheelName named = WheelName::parse(record.file);
  named.require_platform(record.arch, record.file);
  const std::string folder = dist_info_of(entry);
  const std::string stem = folder.substr(0, folder.rfind('.'));
  const size_t dash = stem.rfind('-');
  const std::optional<Version> version = Version::try_parse(stem.substr(dash + 1));
  if (normalize_name(stem.substr(0, dash)) != named.name ||
      (version && version->without_local() != named.version.without_local())) {
    throw Error("it contains `{}`, which is another package or version", folder)
        .hint("restore the wheel's original file name");
  }
}

// Fetches what the store lacks, in rounds. A round passes over files that another process is
// fetching, and only then waits for them, holding no lock: so racing creates share the work, and
// cannot deadlock.
class Acquisition {
 public:
  Acquisition(const Store& store, std::span<const Record> records, const OnReady& on_ready)
      : store_(store),
        records_(records),
        on_ready_(on_ready),
        needs_(needs_of(records)),
        entries_(records.size()) {}

  std::vector<Entry> run(const fetch::Options& options, Reporter& reporter) {
    clients::Batch wanted = take_from_store(options);
    if (wanted.empty()) return std::move(entries_);
    Step step(reporter, "Fetching", fetch::total_size(wanted), Reporter::Unit::bytes);
    const TempFolder scratch = store_.scratch();
    const fetch::Receiver receiver{
        .claim = [&](const Record& record) { return claim(record, step, reporter); },
        .receive = [&](const fetch::Delivery& delivery) { receive(delivery); },
        .scratch = scratch.path(),
        .client_cache = store_.cache_folder("conda-index")};
    while (true) {
      fetch::deliver(std::move(wanted), options, receiver, step);
      wanted = std::exchange(busy_, {});
      if (wanted.empty()) return std::move(entries_);
      FileLock::acquire(store_.lock_path(needs_.at(wanted[0]->sha256).key), [&] {
        if (!std::exchange(told_of_waiting_, true))
          reporter.note("Waiting for another envctl that is fetching the same files");
      });
    }
  }

 private:
  // Returns what is left to fetch, having made sure that it can be had.
  clients::Batch take_from_store(const fetch::Options& options) {
    Strings keys;
    for (const auto& [hash, need] : needs_) keys.push_back(need.key);
    std::vector<std::optional<Entry>> found = store_.find_all(keys);
    clients::Batch wanted;
    std::vector<Record> lacking;
    for (size_t index = 0; const auto& [hash, need] : needs_) {
      if (found[index++]) continue;
      wanted.push_back(&records_[need.takers[0]]);
      lacking.push_back(*wanted.back());
    }
    fetch::require_reachable(lacking, options);
    for (size_t index = 0; const auto& [hash, need] : needs_) {
      if (auto& entry = found[index++]) hand_out(need, std::move(*entry));
    }
    return wanted;
  }

  bool claim(const Record& record, Step& step, Reporter& reporter) {
    const Need& need = needs_.at(record.sha256);
    std::optional<FileLock> lock = FileLock::try_acquire(store_.lock_path(need.key));
    if (std::optional<Entry> entry = lock ? store_.find(need.key) : std::nullopt) {
      lock.reset();
      step.advance(record.size);
      hand_out(need, std::move(*entry));
      return false;
    }
    if (lock && store_.has(need.key)) {
      reporter.note(
          fmt::format("The store's copy of {} is damaged; fetching it again", record.label()));
    }
    const std::lock_guard guard(mutex_);
    if (!lock) {
      busy_.push_back(&record);
      return false;
    }
    locks_.emplace(need.key, std::move(*lock));
    return true;
  }

  void receive(const fetch::Delivery& delivery) {
    const Need& need = needs_.at(delivery.record.sha256);
    Entry entry = store_.publish(need.key, [&](EntryWriter& writer) {
      writer.keep_only(need.only);
      unpack({delivery.record.file, delivery.bytes, delivery.file, delivery.threads,
              delivery.unpacked},
             writer);
    });
    {
      const std::lock_guard guard(mutex_);
      locks_.erase(need.key);
    }
    hand_out(need, std::move(entry));
  }

  void hand_out(const Need& need, Entry entry) {
    const Record& record = records_[need.takers[0]];
    if (record.is_wheel())
      with_context(record.label(), [&] { check_wheel_identity(record, entry); });
    for (const size_t index : std::span(need.takers).subspan(1)) entries_[index] = entry;
    entries_[need.takers[0]] = std::move(entry);
    if (!on_ready_) return;
    for (const size_t index : need.takers) on_ready_(index, entries_[index]);
  }

  const Store& store_;
  std::span<const Record> records_;
  const OnReady& on_ready_;
  std::map<std::string, Need> needs_;
  std::vector<Entry> entries_;

  std::mutex mutex_;
  std::map<std::string, FileLock> locks_;
  clients::Batch busy_;
  bool told_of_waiting_ = false;
};

}  // namespace

std::vector<Entry> acquire(const Store& store, std::span<const Record> records,
                           const fetch::Options& options, Reporter& reporter,
                           const OnReady& on_ready) {
  return Acquisition(store, records, on_ready).run(options, reporter);
}

std::vector<Record> missing(const Store& store, std::span<const Record> records) {
  std::vector<Record> lacking;
  for (const auto& [hash, need] : needs_of(records)) {
    if (!store.has(need.key)) lacking.push_back(records[need.takers[0]]);
  }
  return lacking;
}

}  // namespace envctl::store
