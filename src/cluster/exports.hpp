// An environment in the formats of other tools. Whatever a path or a name holds, it stays text:
// each function quotes it for its format, or refuses what the format cannot say.
#pragma once

#include <string>

#include "env/prefix.hpp"
#include "project/lock.hpp"

namespace envctl::cluster {

struct Exported {
  std::string name;
  env::Generation generation;
  Lock lock;
  /// The launchers to point at: the prefix's, which follow it, or one generation's.
  Path programs;
  /// What the lock's relative paths are relative to.
  Path project;
  /// The packages whose versions describe it.
  Strings held;
};

std::string lmod_module(const Exported& environment);
std::string tcl_module(const Exported& environment);
/// The text of a `kernel.json`.
std::string jupyter_kernel(const Exported& environment);
std::string requirements_file(const Exported& environment);
/// A record's git repository as a URL with no credentials.
std::string repository_url(const Record& record, const Path& project);
/// CycloneDX 1.5, as JSON. It has no date and no serial number, so one lock gives one text.
std::string cyclonedx_sbom(const Exported& environment);

}  // namespace envctl::cluster
