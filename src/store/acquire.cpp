#include "store/acquire.hpp"

#include <map>
#include <set>

#include "base/lock.hpp"
#include "fetch/deliver.hpp"
#include "fetch/fetch.hpp"
#include "store/unpack.hpp"

namespace envctl::store {
namespace {

// Fetches what the store lacks, in rounds. A round passes over files that another process is
// fetching, and only then waits for them, holding no lock: so racing creates share the work, and
// cannot deadlock.
class Acquisition {
 public:
  Acquisition(const Store& store, std::span<const Record> records, const OnReady& on_ready)
      : store_(store), records_(records), on_ready_(on_ready), entries_(records.size()) {
    for (size_t index = 0; index < records.size(); ++index) {
      if (records[index].file.empty() || records[index].sha256.empty()) {
        throw Error("{} has no file with a hash to fetch", records[index].label())
            .hint("lock it again with `envctl update`");
      }
      takers_[records[index].sha256].push_back(index);
    }
  }

  std::vector<Entry> run(const fetch::Options& options, Reporter& reporter) {
    fetch::Batch wanted = take_from_store(options);
    if (wanted.empty()) return std::move(entries_);
    Step step(reporter, "Fetching", fetch::total_size(wanted), Reporter::Unit::bytes);
    const TempFolder scratch = store_.scratch();
    const fetch::Receiver receiver{
        .claim = [&](const Record& record) { return claim(record, step, reporter); },
        .receive = [&](const fetch::Delivery& delivery) { receive(delivery); },
        .scratch = scratch.path(),
        .index_cache = store_.cache_folder("conda-index")};
    while (true) {
      fetch::deliver(std::move(wanted), options, receiver, step);
      wanted = std::exchange(busy_, {});
      if (wanted.empty()) return std::move(entries_);
      FileLock::acquire(store_.lock_path(wanted[0]->sha256), [&] {
        if (!std::exchange(told_of_waiting_, true))
          reporter.note("Waiting for another envctl that is fetching the same files");
      });
    }
  }

 private:
  // Returns what is left to fetch, having made sure that it can be had.
  fetch::Batch take_from_store(const fetch::Options& options) {
    Strings keys;
    for (const auto& [key, indexes] : takers_) keys.push_back(key);
    std::vector<std::optional<Entry>> found = store_.find_all(keys);
    fetch::Batch wanted;
    std::vector<Record> lacking;
    for (size_t index = 0; index < keys.size(); ++index) {
      if (found[index]) continue;
      wanted.push_back(&records_[takers_.at(keys[index])[0]]);
      lacking.push_back(*wanted.back());
    }
    fetch::require_reachable(lacking, options);
    for (std::optional<Entry>& entry : found) {
      if (entry) hand_out(std::move(*entry));
    }
    return wanted;
  }

  bool claim(const Record& record, Step& step, Reporter& reporter) {
    std::optional<FileLock> lock = FileLock::try_acquire(store_.lock_path(record.sha256));
    if (std::optional<Entry> entry = lock ? store_.find(record.sha256) : std::nullopt) {
      lock.reset();
      step.advance(record.size);
      hand_out(std::move(*entry));
      return false;
    }
    const std::lock_guard guard(mutex_);
    if (!lock) {
      busy_.push_back(&record);
      return false;
    }
    if (store_.has(record.sha256)) {
      reporter.note(
          fmt::format("The store's copy of {} is damaged; fetching it again", record.label()));
    }
    locks_.emplace(record.sha256, std::move(*lock));
    return true;
  }

  void receive(const fetch::Delivery& delivery) {
    const Record& record = delivery.record;
    Entry entry = store_.publish(record.sha256, [&](Tree& tree) {
      unpack({record.file, delivery.bytes, delivery.file, delivery.threads, delivery.unpacked},
             tree);
    });
    {
      const std::lock_guard guard(mutex_);
      locks_.erase(record.sha256);
    }
    hand_out(std::move(entry));
  }

  void hand_out(Entry entry) {
    const std::vector<size_t>& indexes = takers_.at(entry.key);
    for (const size_t index : std::span(indexes).subspan(1)) entries_[index] = entry;
    entries_[indexes[0]] = std::move(entry);
    if (!on_ready_) return;
    for (const size_t index : indexes) on_ready_(index, entries_[index]);
  }

  const Store& store_;
  std::span<const Record> records_;
  const OnReady& on_ready_;
  std::vector<Entry> entries_;
  std::map<std::string, std::vector<size_t>> takers_;  ///< The records that have each file.

  std::mutex mutex_;
  std::map<std::string, FileLock> locks_;
  fetch::Batch busy_;
  bool told_of_waiting_ = false;
};

}  // namespace

std::vector<Entry> acquire(const Store& store, std::span<const Record> records,
                           const fetch::Options& options, Reporter& reporter,
                           const OnReady& on_ready) {
  return Acquisition(store, records, on_ready).run(options, reporter);
}

std::vector<Record> missing(const Store& store, std::span<const Record> records) {
  std::set<std::string_view> seen;
  std::vector<Record> lacking;
  for (const Record& record : records) {
    if (record.file.empty() || !seen.insert(record.sha256).second) continue;
    if (record.sha256.empty() || !store.has(record.sha256)) lacking.push_back(record);
  }
  return lacking;
}

}  // namespace envctl::store
