// Finds this node's NVIDIA driver. It is never stored: nodes differ, and drivers are updated.
#pragma once

#include <string>

#include "launch/machine.hpp"
#include "launch/words.hpp"

namespace envctl::launch {

/// Where a node keeps things. Tests point these elsewhere.
struct HostPaths {
  std::string loader_cache = "/etc/ld.so.cache";
  std::string kernel_module = "/proc/driver/nvidia/version";
  /// Where containers, NixOS and WSL put the driver without telling the loader.
  Words driver_folders{
      "/usr/local/nvidia/lib64", "/.singularity.d/libs", "/run/opengl-driver/lib",
      "/usr/lib/wsl/lib",        "/usr/lib64",           machine::kDebianLibraries};
};

struct Driver {
  /// The real libcuda with its links resolved; empty if the node has none.
  std::string library;
  std::string version;         ///< Empty if its name does not tell.
  std::string kernel_version;  ///< Empty if no kernel module is loaded.
  /// Stubs and stale copies that the loader might have taken.
  Words rejected;

  std::string folder() const { return std::string(folder_of(library)); }
};

/// Looks in `user_folders` (LD_LIBRARY_PATH), the loader's cache and the usual places.
Driver find_driver(const Words& user_folders, const HostPaths& host = {});

/// Replaces `driver` with the one in `folder` if that is newer and the kernel module's branch is
/// among `branches`, or there are none.
void prefer_compat(Driver& driver, const std::string& folder, const Words& branches);

}  // namespace envctl::launch
