// The records from outside the manifest that a search has met. Each is measured or read only once
// libsolv has chosen it, so that no large file is fetched just to be rejected.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "resolve/providers.hpp"

namespace envctl::resolve {

class FoundRecords {
 public:
  FoundRecords(const Manifest& manifest, Providers& providers)
      : manifest_(manifest), providers_(providers) {}

  // Each of these takes a record as its provider gave it, and returns it with the rules applied.
  const Record& add_release(Record release);
  const Record& add_conda(Record package);
  const Record& add_direct(Record reference);
  /// Takes a direct reference from a lock, where it is complete.
  void keep_direct(const Record& locked) { found_[key_of(locked)] = {locked}; }

  /// The record with all that has been learned of it since; itself if it was not found here.
  const Record& latest(const Record& record) const;
  std::vector<Record> direct_references() const;

  /// Learns what it can of the lock's records. Returns whether one changed.
  bool complete(const Lock& lock);
  /// An environment has one release of each package, for its builds too. This drops the range of
  /// each build requirement that `chosen` does not meet, and returns them as they were.
  Strings relax_build_requirements(const std::vector<Record>& chosen);

 private:
  struct Found {
    Record record;
    /// Set while its file must still be measured. The rules apply to what that shows.
    std::optional<Record> unmeasured;
    /// Set while its recipe is being worked out.
    std::optional<Inference> inference;
  };

  static std::string key_of(const Record& record);
  const Record& add(Found found);
  bool measure(const Lock& lock);

  const Manifest& manifest_;
  Providers& providers_;
  std::map<std::string, Found> found_;
};

}  // namespace envctl::resolve
