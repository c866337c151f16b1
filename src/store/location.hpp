// Which folder is the store. What is in it becomes code that the user runs, so no other local user
// may be able to supply it, unless the user has chosen that user's store.
#pragma once

#include <optional>
#include <string>

#include "base/path.hpp"
#include "base/reporter.hpp"

namespace envctl::store {

/// A store of another format lives beside this one, under another name.
inline constexpr const char* kStoreVersion = "v1";

struct Location {
  Path own;
  Path shared;  ///< Only read; empty if there is none.
};

/// Creates nothing.
Location locate_store(Reporter& reporter);

/// How another user could have planted this absolute path, or could swap it; unset if none could.
/// Only the part that exists is examined.
std::optional<std::string> exposure_of(const Path& path);

/// Makes a folder and its parents, which others cannot write to whatever the umask.
void make_guarded_folders(const Path& path);

}  // namespace envctl::store
