#pragma once

#include <functional>
#include <span>
#include <vector>

#include "fetch/options.hpp"
#include "manifest/record.hpp"
#include "store/store.hpp"

namespace envctl::store {

/// Told of each record's entry as soon as it is ready, from any thread. The entry stays in place
/// until `acquire` returns. Fetching waits while it runs, so hand long work to another thread.
using OnReady = std::function<void(size_t index, const Entry& entry)>;

/// The records' entries, in their order; one with no `file` gets an empty entry. What the store
/// lacks, or holds damaged, is fetched, checked and unpacked. Offline, it first fails naming all
/// that is out of reach. A key is the file's SHA-256, with a suffix if `layout.only` leaves part
/// out.
std::vector<Entry> acquire(const Store& store, std::span<const Record> records,
                           const fetch::Options& options, Reporter& reporter,
                           const OnReady& on_ready = {});

/// The records whose file the store lacks, one for each file. Records with no `file` are left out.
/// It is quick, and does not look for damage. See also `fetch::require_reachable`.
std::vector<Record> missing(const Store& store, std::span<const Record> records);

}  // namespace envctl::store
