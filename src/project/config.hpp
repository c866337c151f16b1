// What a site and a user say once for all projects; docs/guides/lab.md explains the keys.
#pragma once

#include "base/error.hpp"
#include "base/path.hpp"
#include "spec/target.hpp"

namespace envctl {

template <typename Value>
struct Configured {
  Value value{};
  /// The file and line, or the variable; empty if nothing sets it.
  std::string origin;

  /// Why it has no value. A job may lack a variable or a file of a setting that it does not use.
  std::optional<Error> fault;

  /// Throws that.
  const Value& get() const {
    if (fault) throw Error(*fault);
    return value;
  }
  explicit operator bool() const { return !origin.empty(); }
};

/// Paths are absolute.
struct SiteConfig {
  Configured<std::string> environments;
  Configured<std::string> store;
  Configured<std::string> mirror;
  Configured<Strings> manifests;
  Configured<Target> target;
};

/// The site's file, then the user's, then the variables. Throws for a mistake in one.
SiteConfig read_site_config();

/// The folder that holds envctl-core and the programs that envctl carries.
Path own_programs();

}  // namespace envctl
