// The order of work. Files that envctl can read itself come first, largest first, each on one
// thread from its first byte to its last. What is left goes to the site's clients in batches.
#pragma once

#include <functional>

#include "base/reporter.hpp"
#include "clients/client_calls.hpp"
#include "fetch/options.hpp"
#include "fetch/stream.hpp"

namespace envctl::fetch {

struct Delivery {
  const Record& record;
  /// Throws at its end if the hash is wrong, so drain it before trusting anything.
  Stream& bytes;
  /// The same bytes on a file system, or empty.
  Path file;
  /// What the conda client unpacked from them, or empty. The receiver may move it away.
  Path unpacked;
  /// The share of the cores that this file's size deserves.
  unsigned threads = 1;
};

/// Where files go. Its functions are called from several threads.
struct Receiver {
  /// Asked once for each record, as late as possible. False: it is not to be fetched.
  std::function<bool(const Record&)> claim;
  std::function<void(const Delivery&)> receive;
  /// The clients work in new folders below this one.
  Path scratch;
  /// What they keep between calls: conda's index, and a newer pip.
  Path client_cache;
};

/// Advances `step` by the bytes of each file that it delivers. The first failure stops the rest.
void deliver(clients::Batch records, const Options& options, const Receiver& receiver, Step& step);

uint64_t total_size(const clients::Batch& records);

/// Throws, naming them all, unless a client can be asked for each of these.
void require_clients(const clients::Batch& records, const Options& options);

}  // namespace envctl::fetch
