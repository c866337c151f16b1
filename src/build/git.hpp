// Repositories, through the site's own `git`, which knows its proxies and credentials.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "manifest/record.hpp"

namespace envctl::build {

struct Checkout {
  std::string commit;
  StringMap submodules;
};

/// Checks out the record's `commit`, or else its `revision`, with submodules, in a new folder.
Checkout check_out(const Record& record, const Path& folder);

/// What git ignores in a folder that is the top of a working copy; nothing for another folder.
std::set<std::string> ignored_by_git(const Path& folder);

/// The newest tag that a working copy's commit descends from; else empty.
std::string latest_tag(const Path& folder);

/// When the Python code in a folder was last changed, and was mostly and first written, as far as
/// these lie months apart. Without commits, the time of its newest file, unless that is recent.
Strings days_of_code(const Path& folder);

/// Whether a repository is on this machine, and so in reach when offline.
bool is_local_repository(std::string_view location);

/// Throws if the address holds a password or a token, which would end up in the lock.
void refuse_credentials(std::string_view location);

}  // namespace envctl::build
