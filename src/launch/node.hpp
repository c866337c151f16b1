// Facts of the node that a program starts on, and the user's own folder there.
#pragma once

#include <string>

#include "launch/driver.hpp"
#include "launch/environment.hpp"

namespace envctl::launch {

/// What a glibc dynamic loader can do. Options are probed, since RHEL 8's 2.28 has those of 2.33.
struct LoaderFacts {
  bool present = false;
  bool has_options = false;  ///< `--argv0` and `--preload`.
  bool has_hwcaps_mask = false;
  std::string version;  ///< Empty if it does not say.
};

LoaderFacts examine_loader(const std::string& path);

/// Whether a call on this path may wait for a server, or for a FUSE daemon.
bool is_remote(const std::string& path);

/// A folder on this node that only this user can write, made if need be; empty if there can be
/// none. It holds the JIT caches, and the links that a generation itself must not have.
std::string scratch_folder(const Environment& variables);

/// Where a user leaves an empty file when they start a generation that another could remove, since
/// `gc` cannot look into their processes.
std::string visitors_mark(const std::string& root, uint64_t user);
void mark_visit(const std::string& root);

/// A short link to `root` with nothing in its path that PATH or a shell would split; else `root`.
std::string plain_alias(const std::string& root, const std::string& scratch);

/// A folder of links to the driver's libraries alone; empty if it cannot be made. The driver's own
/// folder may be /usr/lib64, which must not come before the user's LD_LIBRARY_PATH.
std::string driver_links(const Driver& driver, const std::string& scratch);

}  // namespace envctl::launch
