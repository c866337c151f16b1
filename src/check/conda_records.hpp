// The records in a conda environment's `conda-meta`. They run to tens of megabytes of JSON, so they
// are read only as far as is needed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace envctl::check {

struct CondaRecord {
  std::string name;
  std::string version;
  MappedFile json;

  /// Those under a key. The `files` are relative to the prefix.
  Strings strings(std::string_view key) const;
  bool lists(std::string_view file) const;
  bool depends_on(std::string_view package) const;
};

/// None if the prefix is no conda environment.
std::vector<CondaRecord> read_conda_records(const Path& prefix);

}  // namespace envctl::check
