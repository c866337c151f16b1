// Python distributions that are installed in a folder, read from their metadata.
#pragma once

#include <string>
#include <vector>

#include "base/path.hpp"
#include "base/text.hpp"

namespace envctl::host {

struct Distribution {
  std::string name;  ///< Normalized.
  /// As written: old packages have versions that no parser takes.
  std::string version;
  /// Requires-Dist, with markers; for an egg, requires.txt put in that form.
  Strings requirements;
  /// The `.dist-info` or `.egg-info`. Its parent is the site folder.
  Path metadata;

  /// "torch 2.7.0", for messages.
  std::string label() const { return version.empty() ? name : name + " " + version; }
  /// The files that it installed, relative to the site folder, from RECORD or an egg's list.
  /// None if it keeps no list, as with Debian's packages.
  Strings read_files() const;
  /// "pip", "uv", "conda" and so on; empty if it does not say.
  std::string read_installer() const;
};

/// Ordered by folder name. One whose metadata is unreadable is named from its folder.
std::vector<Distribution> read_distributions(const Path& site);

}  // namespace envctl::host
