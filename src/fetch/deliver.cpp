#include "fetch/deliver.hpp"

#include <condition_variable>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "fetch/fetch.hpp"
#include "fetch/pip_stream.hpp"
#include "fetch/verified.hpp"

namespace envctl::fetch {
namespace {

using namespace std::chrono_literals;

// Enough to hide a distant server's latency, and few enough to be polite to it.
constexpr unsigned kMinConnections = 8;
constexpr unsigned kMaxThreads = 16;
constexpr unsigned kMaxClients = 6;
constexpr uint64_t kClientMemory = 400 << 20;

class DownloadScheduler {
 public:
  DownloadScheduler(clients::Batch records, const Options& options, const Receiver& receiver,
                    Step& step)
      : records_(std::move(records)),
        total_(total_size(records_)),
        options_(options),
        receiver_(receiver),
        step_(step),
        mirror_(options) {
    std::ranges::stable_sort(records_, std::greater(), &Record::size);
  }

  void run() {
    const unsigned threads = std::max(usable_cpus(), mirror_.is_remote() ? kMinConnections : 1);
    each(records_.size(), std::min(threads, kMaxThreads), [&](size_t) { read_next(); });
    if (!left_.empty()) ask_clients();
  }

 private:
  // Like parallel_for, but a failure also interrupts the items under way.
  void each(size_t count, unsigned threads, const std::function<void(size_t)>& work) {
    const auto guarded = [&](size_t index) {
      try {
        if (!cancelled_) work(index);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!cancelled_.exchange(true)) failure_ = std::current_exception();
        mirror_.http().cancel();
      }
    };
    parallel_for(count, guarded, threads);
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

  // More files than cores are read at once only while some wait for the network. Otherwise they
  // would take the core from the largest, which decides when everything ends.
  void read_next() {
    std::unique_lock lock(mutex_);
    while (!cancelled_ && reading_ >= usable_cpus() + mirror_.http().waiting()) {
      thread_free_.wait_for(lock, 50ms);
    }
    if (cancelled_) return;
    const Record& record = *records_[next_++];
    ++reading_;
    lock.unlock();
    const bool handled = !receiver_.claim(record) || read_directly(record);
    lock.lock();
    if (!handled) left_.push_back(&record);
    --reading_;
    thread_free_.notify_one();
  }

  bool read_directly(const Record& record) {
    const Path local = local_file(record, options_);
    Opened source =
        local.empty() ? mirror_.open(mirror_name(record), record.size) : Opened::from(local);
    if (!source.bytes && has_url(record) && !options_.offline)
      source = mirror_.open(*Url::parse(record.location()), record.size);
    if (!source.bytes) return false;
    hand_over(record, source, {});
    return true;
  }

  void ask_clients() {
    std::ranges::stable_sort(left_, std::greater(), &Record::size);
    require_clients(left_, options_);

    clients::Batch conda;
    clients::Batch pypi;
    for (const Record* record : left_)
      (record->source() == Source::conda_forge ? conda : pypi).push_back(record);
    // One more than the cores, since a client spends much of its time waiting.
    const unsigned clients = std::min(usable_jobs(kClientMemory) + 1, kMaxClients);
    std::vector<clients::Batch> batches = clients::pip_batches(pypi, options_.indexes, clients);
    if (!conda.empty()) batches.insert(batches.begin(), conda);
    each(batches.size(), clients, [&](size_t index) { ask_client(batches[index]); });
  }

  // The number of files that came whole.
  ptrdiff_t stream_from_pip(const clients::Batch& batch, const Path& folder) {
    PipStream pip(batch, folder, usable_indexes(options_.indexes, options_.project),
                  receiver_.client_cache);
    const auto comes_whole = [&](const Record* record) {
      Opened source{.bytes = pip.next_file()};
      if (!source.bytes) return false;
      try {
        hand_over(*record, source, {});
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::wrong_hash) throw;
        return false;
      }
      return true;
    };
    return std::ranges::find_if_not(batch, comes_whole) - batch.begin();
  }

  void ask_client(clients::Batch batch) {
    const TempFolder folder(receiver_.scratch, "client-");
    if (batch[0]->is_wheel())
      batch.erase(batch.begin(), batch.begin() + stream_from_pip(batch, folder.path()));
    if (batch.empty()) return;
    const bool conda = batch[0]->source() == Source::conda_forge;
    const std::vector<clients::Fetched> files =
        conda ? clients::fetch_with_conda(batch, folder.path(), receiver_.client_cache)
              : clients::fetch_with_pip(batch, folder.path(),
                                        usable_indexes(options_.indexes, options_.project),
                                        receiver_.client_cache);
    each(batch.size(), std::min(usable_cpus(), kMaxThreads), [&](size_t index) {
      Opened source = Opened::from(files[index].file);
      source.origin = mirror_name(*batch[index]);
      hand_over(*batch[index], source, files[index].unpacked);
    });
  }

  void hand_over(const Record& record, Opened& source, const Path& unpacked) {
    VerifiedStream bytes(source, record.sha256, record.size, [&](size_t count) {
      if (cancelled_) throw Error("cancelled");
      if (record.size != 0) step_.advance(count);
    });
    const uint64_t share = total_ == 0 ? 1 : (usable_cpus() * record.size + total_ - 1) / total_;
    try {
      receiver_.receive({record, bytes, source.file, unpacked, std::max<unsigned>(share, 1)});
    } catch (Error& error) {
      if (bytes.failed()) throw;
      // The wrong file is the better explanation of a malformed archive.
      if (error.code() == 0) bytes.drain();
      error.add_context(record.file);
      throw;
    }
  }

  clients::Batch records_;
  uint64_t total_;
  const Options& options_;
  const Receiver& receiver_;
  Step& step_;
  Mirror mirror_;

  std::mutex mutex_;
  std::condition_variable thread_free_;
  size_t next_ = 0;
  unsigned reading_ = 0;
  clients::Batch left_;  ///< Claimed, and for the clients to fetch.
  std::atomic<bool> cancelled_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void deliver(clients::Batch records, const Options& options, const Receiver& receiver, Step& step) {
  DownloadScheduler(std::move(records), options, receiver, step).run();
}

uint64_t total_size(const clients::Batch& records) {
  uint64_t total = 0;
  for (const Record* record : records) total += record->size;
  return total;
}

}  // namespace envctl::fetch
