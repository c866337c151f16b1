#pragma once

#include <optional>

#include "base/toml.hpp"

namespace envctl {

/// A repository whose scripts an environment is made to run; docs/manifest.md describes the keys.
struct Checkout {
  /// The flags that the scripts need in an environment that has none of some packages.
  struct Flags {
    Strings without;
    Strings flags;
  };

  /// The package or group that makes an environment fit for it.
  std::string name;
  std::string title;
  std::string repository;
  /// May hold `{NAME}`, for the version of a package.
  std::string revision;
  std::string notice;
  std::vector<Flags> flags;

  static Checkout read(const Toml& table);
};

}  // namespace envctl
