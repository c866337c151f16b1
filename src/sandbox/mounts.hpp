#pragma once

// Landlock only adds rights, so it cannot protect a path below a writable folder. Mounts do that.

#include <set>

#include "sandbox/sandbox.hpp"

namespace envctl::sandbox {

using Paths = std::set<Path>;

bool is_within_any(const Path& path, const Paths& folders);
/// Where the program may make and remove files, with links resolved.
Paths writable_folders(const Sandbox& sandbox);

struct Mount {
  Path path;
  bool writable = false;
};

/// The bind mounts, each of a path onto itself, in the order to make them. Links are resolved. Each
/// folder between a writable one and a protected path gets one too: a mount point cannot be
/// renamed, so nothing else can be put under the protected name.
std::vector<Mount> plan_mounts(const Sandbox& sandbox);

/// The `read_only` and `sealed` paths that only those mounts would protect.
std::vector<Path> exposed_without_mounts(const Sandbox& sandbox);

}  // namespace envctl::sandbox
