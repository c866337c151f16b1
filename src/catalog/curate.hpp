// `envctl manifest add`: records are written from real files, never by hand.
#pragma once

#include <vector>

#include "base/reporter.hpp"
#include "manifest/manifest.hpp"

namespace envctl::catalog {

struct Curation {
  /// The manifest folder to write into; it is made if need be.
  Path folder;
  /// Python requirements, `conda::` requirements (solved together), wheels and folders of wheels.
  Strings subjects;
  /// The Pythons to fetch wheels for.
  std::vector<Version> pythons;
  bool with_dependencies = true;
  Arch arch = kHostArch;
};

/// Fetches and measures the packages, and writes their records. Returns those that it wrote.
std::vector<Record> curate(const Curation& curation, Reporter& reporter);

}  // namespace envctl::catalog
