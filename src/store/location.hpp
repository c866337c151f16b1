// Which folder is the store. What is in it becomes code that the user runs, so no other local user
// may be able to supply it, unless the user has chosen that user's store.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/arch.hpp"
#include "base/path.hpp"
#include "base/reporter.hpp"

namespace envctl::store {

/// A store of another format lives beside this one, under another name.
/// Nodes of both architectures may share a home. Each has a store of its own there, since an entry
/// says which of its files are programs, and a verdict what ran.
inline constexpr std::array kStoreVersions{"v1", "v1-aarch64"};
inline constexpr const char* kStoreVersion = kStoreVersions[kHostArch == Arch::x86_64 ? 0 : 1];

struct Location {
  Path own;
  Path shared;  ///< Only read; empty if there is none.
};

/// Creates nothing.
Location locate_store(Reporter& reporter);

/// Throws if ENVCTL_CACHE names a store that `locate_store` would pass over, so that a command that
/// deletes does not turn to one that the user never meant.
void require_named_store_usable();

/// Every folder, with its version, that is or could become this user's store.
std::vector<Path> possible_stores();

/// How another user could have planted this absolute path, or could swap it; unset if none could.
/// Only the part that exists is examined.
std::optional<std::string> why_unsafe(const Path& path);

/// The group that shares the store in `folder`: that of the user's named store, if the user is in
/// it and it may write there.
std::optional<gid_t> group_of_store(const Path& folder);

/// Lets the group change a folder of ours, or read a file.
void open_to_group(const Path& path, gid_t group);

/// Makes a folder and its parents, which others cannot write to whatever the umask.
void make_protected_folders(const Path& path);

}  // namespace envctl::store
