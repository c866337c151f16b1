// The records in a conda environment's `conda-meta`. They run to tens of megabytes of JSON, so they
// are searched rather than parsed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace envctl::check {

struct CondaRecord {
  std::string name;
  std::string version;
  MappedFile json;

  /// Relative to the prefix.
  std::vector<std::string_view> files() const;
  bool lists(std::string_view file) const;
  bool depends_on(std::string_view package) const;
};

/// None if the prefix is no conda environment.
std::vector<CondaRecord> read_conda_records(const Path& prefix);

}  // namespace envctl::check
