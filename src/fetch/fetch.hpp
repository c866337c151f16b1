// Brings locked files from where they are: the project, a mirror, or the site's own clients.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/reporter.hpp"
#include "fetch/options.hpp"
#include "manifest/record.hpp"

namespace envctl::fetch {

/// Throws, naming them all, if some of these files cannot be had: offline and in no mirror, or with
/// no mirror and no client for their source. It uses no network.
void require_reachable(std::span<const Record> records, const Options& options);

/// Saves the records' files, verified, as `folder/SOURCE/FILE`. Those already there are checked and
/// kept. Records with no `file` are left out.
void download(std::span<const Record> records, const Path& folder, const Options& options,
              Reporter& reporter);

/// Copies the mirror's `name`, such as "builds/KEY.tar.zst", to `destination`. False if there is no
/// mirror in reach or it lacks the file. The hash is checked if one is given.
bool copy_from_mirror(const std::string& name, const Path& destination, const Options& options,
                      std::string_view sha256 = "");

/// The indexes with each `${VARIABLE}` filled in, and paths taken from the project's directory.
Indexes usable_indexes(Indexes indexes, const Path& project);

}  // namespace envctl::fetch
