// `envctl manifest add`: records are written from real files, never by hand.
#pragma once

#include <vector>

#include "base/reporter.hpp"
#include "manifest/manifest.hpp"
#include "store/store.hpp"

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

/// What the ways of finding packages share: a place to unpack, and the records so far.
class Curator {
 public:
  Curator(const Curation& curation, Reporter& reporter);

  const Curation& curation() const { return curation_; }
  const Manifest& manifest() const { return manifest_; }
  Reporter& reporter() const { return reporter_; }
  /// A store of its own, since a measured package is not wanted again.
  const store::Store& store() const { return store_; }

  /// Measures a record's entry, saves the record, and frees the entry.
  void measure_and_save(Record record, const store::Entry& entry);
  /// Saves another wheel of a release that is measured. False if there is no such release.
  bool save_as_measured(const Record& wheel);
  std::vector<Record> saved() && { return std::move(saved_); }

 private:
  void save(Record record);

  const Curation& curation_;
  Reporter& reporter_;
  Manifest manifest_;
  TempFolder scratch_;
  store::Store store_;
  std::vector<Record> saved_;
};

void curate_local_wheel(Curator& curator, const Path& wheel);
void curate_from_pypi(Curator& curator, const std::vector<Requirement>& wanted,
                      const Version& python);
void curate_from_conda(Curator& curator, const std::vector<Requirement>& wanted);

}  // namespace envctl::catalog
