// Asking pip and the conda client for exact files. Nothing here checks a hash.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/process.hpp"
#include "manifest/record.hpp"
#include "project/index.hpp"

namespace envctl::clients {

inline constexpr std::string_view kNoPipHint =
    "load a Python module that has pip, or set ENVCTL_MIRROR to a mirror that holds the files";
inline constexpr std::string_view kNoCondaHint =
    "install micromamba (one file, no root) or load the site's conda module, or set ENVCTL_MIRROR "
    "to a mirror that holds the files";

using Batch = std::vector<const Record*>;

/// What a client left for one record.
struct Fetched {
  Path file;
  Path unpacked;  ///< Empty if the client did not unpack it.
};

/// Says that a client failed, quoting its last words.
Error client_failure(std::string_view client, const Batch& batch, const Outcome& outcome);

Variables with_pip_settings(Variables variables);

/// Divides records, largest first, evenly among the calls of pip that can run `at_once`.
std::vector<Batch> pip_batches(const Batch& records, const Indexes& indexes, unsigned at_once);
/// The call that writes a batch of wheels to its output, as pip_hook.py says. It relies on pip's
/// internals, and ends at its first trouble; `fetch_with_pip` then retries, or gives the reason.
Command pip_for_stream(const Batch& batch, const Path& folder, const Indexes& indexes,
                       const Path& tools);
/// Downloads one of those batches into an empty folder. The results are in its order.
/// `tools` keeps a newer pip, where the site's is too old.
std::vector<Fetched> fetch_with_pip(const Batch& batch, const Path& folder, const Indexes& indexes,
                                    const Path& tools);

/// Downloads and unpacks into an empty folder. `index_cache` keeps the channel's index between
/// calls if the client has no cache of its own.
std::vector<Fetched> fetch_with_conda(const Batch& batch, const Path& folder,
                                      const Path& index_cache);

}  // namespace envctl::clients
