// Source trees, on disk or in the store: listing, hashing and copying them.
#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"
#include "store/entry.hpp"

namespace envctl::build {

/// The files and links below a folder.
struct FileTree {
  struct Item {
    std::string path;
    bool executable = false;
    std::string link;  ///< A symlink's target; empty for a file.
  };

  Path root;
  /// Ordered by path.
  std::vector<Item> items;

  /// Everything in a folder.
  static FileTree of_folder(const Path& root);
  /// A working copy, without what git ignores, what earlier builds and environments left in it,
  /// and links that lead out of it.
  static FileTree of_checkout(const Path& root);
  static FileTree of_entry(const store::Entry& entry);

  /// The part within a folder; all of it for an empty name.
  FileTree below(const std::string& folder) const;
  /// The tree within the one top folder that an sdist has; itself if it has no such folder.
  FileTree without_top_folder() const;
  /// SHA-256 over names, contents, links and execute bits.
  std::string hash() const;
  /// Makes a writable copy in which all files have one date, so that `make` regenerates nothing.
  void copy_to(const Path& folder) const;
};

/// The shared objects in a working copy, where an editable build leaves them; git may ignore them.
std::vector<Path> extensions_in(const Path& checkout);

}  // namespace envctl::build
