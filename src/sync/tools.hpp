// Programs from conda-forge that envctl itself uses. They are no part of a project's lock.
#pragma once

#include "sync/workspace.hpp"

namespace envctl::sync {

inline constexpr const char* kCompilerCache = "conda::ccache";
inline constexpr const char* kImageWriter = "conda::squashfs-tools";
inline constexpr const char* kImageMounter = "conda::squashfuse";

/// The built-in manifest's packages of these names, and what they need.
Lock tools_lock(const Strings& names, Arch arch);

/// Lays them out for as long as this command runs, each with its licences in `licenses/NAME`.
Path install_tools(const Workspace& workspace, const Lock& lock);

/// Adds to a mirror the tools that this lock's builds and images use, as far as they can be had.
void save_tools(const Workspace& workspace, const Lock& lock, const Path& mirror);

}  // namespace envctl::sync
