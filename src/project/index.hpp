// Package indexes that a project names, besides the site's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/toml.hpp"
#include "base/url.hpp"

namespace envctl {

struct Index {
  enum class Kind {
    extra,       ///< Searched before the site's index.
    main,        ///< Searched instead of the site's index, as pip's `--index-url` is.
    find_links,  ///< A page or a directory of files, as pip's `--find-links` is.
  };

  std::string name;
  /// It may hold credentials, and `${VARIABLE}`.
  std::string url;
  Kind kind = Kind::extra;
  /// The packages that are tied to it. They come from no other index, and no others come from it.
  Strings packages;
  /// Packages that are tied to it only in a version with a `+` label. No file holds these.
  Strings followers;

  /// Reads what `str` wrote.
  static Index parse(std::string_view text);
  /// One line for a lock, with no credentials.
  std::string str() const;
  /// Its value in the `[indexes]` of a project file.
  std::string toml() const;
};

using Indexes = std::vector<Index>;

/// Whether manifests/indexes.toml lists the address under this key.
bool is_known_as(std::string_view key, std::string_view address);

Indexes read_indexes(const Toml& project);

/// The index that a package is tied to, or null.
const Index* index_of(const Indexes& indexes, std::string_view package);

/// The same for one version of it, or a range that pins one.
const Index* index_of(const Indexes& indexes, std::string_view package, std::string_view version);

}  // namespace envctl
