// Which package a file belongs to, and how a finding speaks of both.
#pragma once

#include <optional>
#include <string>

#include "check/conda_records.hpp"
#include "check/finding.hpp"
#include "check/inventory.hpp"
#include "check/loader.hpp"

namespace envctl::check {

struct Owner {
  std::string name;  ///< Empty if no package is known to own the file.
  std::string version;
  bool conda = false;
  const Package* package = nullptr;

  std::string label() const { return version.empty() ? name : name + " " + version; }
  /// Empty unless it is a Python distribution.
  std::string distribution_name() const { return package != nullptr ? name : ""; }
};

/// A finding about a file of `owner`, as grave as `need` makes it.
Finding make_finding(Kind kind, Need need, std::string path, const Owner& owner, Strings lines,
                     std::string fix);

class Owners {
 public:
  Owners(const Subject& subject, const Inventory& inventory)
      : subject_(subject),
        inventory_(inventory),
        conda_records_(read_conda_records(subject.python.prefix)) {}

  Owner of(const Package& package) const;
  Owner of(const Library* file) const;
  /// The conda package that installed this path, if the prefix is a conda environment.
  std::optional<Owner> conda_owner(const Path& path) const;
  const std::vector<CondaRecord>& conda_records() const { return conda_records_; }

  /// "`torch/lib/libc10.so` (torch 2.7.0)"; the whole path for what is not the environment's.
  std::string describe(const Library* file, const std::string& path) const;
  std::string describe(const Loaded& object) const { return describe(object.file, object.path); }
  std::string describe(const Binary& binary) const { return describe(binary.file, binary.path); }
  /// Why the loader took this copy, as a clause that follows "because".
  std::string why_loaded(const Loaded& winner, const Loaded* asker) const;
  /// How to keep the loader from taking it.
  std::string how_to_avoid(const Loaded& winner) const;

  /// What `user` asks of `provider` in its metadata, such as `torch==2.7.0`, if that is not met.
  std::optional<std::string> unmet_requirement(const Owner& user, const Owner& provider) const;

  /// A finding about an object, with its `object` and `package` filled in.
  Finding finding(Kind kind, Need need, const Loaded& object, Strings lines, std::string fix) const;
  /// What findings about this object are grouped by: its package, or else itself.
  std::string group_of(const Loaded& object) const;

 private:
  /// Whether a preload or the library path that led to it is the caller's, not a launcher's.
  bool is_callers_doing(const Loaded& winner) const;

  const Subject& subject_;
  const Inventory& inventory_;
  std::vector<CondaRecord> conda_records_;
  mutable std::unordered_map<const Library*, Owner> known_;
};

}  // namespace envctl::check
