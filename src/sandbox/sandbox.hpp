// Confines a program to named files, and cuts it off from the network, with no privilege.
//
// Landlock rules the files. Where the user may make namespaces, the program also gets a network of
// its own, so that its ranks still meet on loopback; elsewhere a seccomp filter refuses it Internet
// sockets. On a kernel without Landlock, bubblewrap does both.
#pragma once

#include <vector>

#include "base/process.hpp"
#include "base/reporter.hpp"
#include "project/lock.hpp"

namespace envctl::sandbox {

/// Paths are absolute; one that does not exist is passed over.
struct Sandbox {
  /// Beside the system's folders.
  std::vector<Path> readable;
  /// Beside the terminal, shared memory, and GPU and fabric devices.
  std::vector<Path> writable;
  /// Readable, and read-only even below a writable folder, but for writable paths below them.
  std::vector<Path> read_only;
  /// Never writable, whatever else is said; this grants no reading. Both take a namespace.
  std::vector<Path> sealed;
  /// Folders whose sockets it may connect to.
  std::vector<Path> services;
  bool network = false;
};

/// Replaces this process, which must have one thread, with the program at `argv[0]`, within the
/// sandbox. Throws if the node offers none.
[[noreturn]] void become_confined(const Sandbox& sandbox, const Strings& argv, Reporter& reporter);

/// Like `run`, within as much of the sandbox as the node gives: Landlock and seccomp, or
/// else bubblewrap.
Outcome run_confined(const Sandbox& sandbox, const Command& command);

/// Warns if `run_confined` cannot keep a program to its files.
void warn_if_unconfined(std::string_view what, Reporter& reporter);

/// Whether a variable is named as tokens and passwords are.
bool holds_a_secret(std::string_view variable, std::string_view value);

/// The installations of a lock's base and host tools. Within the user's home, where `~/.local` is
/// an installation too, only the parts that programs need.
std::vector<Path> installations_of(const Lock& lock);

/// What an environment reads outside itself: those, its editable packages, and the folders of
/// LD_LIBRARY_PATH, where the site's MPI and fabric libraries are. None holds the user's home.
std::vector<Path> foundations_of(const Lock& lock, const Path& project);
/// The top-level folders that do not hold the user's home.
std::vector<Path> folders_beside_home();
/// Whether `folder` is the user's home or lies above it.
bool holds_home(const Path& folder);

/// Whether a path leads out of the `writable` folders and into the user's home, through a link that
/// lies in one of them. Confined code could have made that link, so it must not widen the next run.
bool links_into_home(const Path& path, const std::vector<Path>& writable);

}  // namespace envctl::sandbox
