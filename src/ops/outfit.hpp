// A source from outside the manifest has no recipe, so one is made for it from what it shows. That
// takes turns with the solver: what a build needs depends on the lock, and the lock on that.
#pragma once

#include <set>
#include <string>

#include "model/lock.hpp"
#include "model/manifest.hpp"
#include "model/wheel.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

class Outfitter {
 public:
  Outfitter(const Workspace& workspace, const Manifest& manifest, bool use_conda)
      : workspace_(workspace), manifest_(manifest), use_conda_(use_conda) {}

  /// Takes on a record that has a source and an empty recipe.
  void admit(const Record& record) { unsurveyed_.insert(record.name); }
  /// Adds what can be learned with this lock, which holds the record: first its build requirements
  /// and compilers, and once those are met, whatever only its build backend can tell. Returns
  /// whether the record changed, and so must be solved again.
  bool advance(Record& record, const Lock& lock);

 private:
  void survey(Record& record, const Lock& lock);
  void adopt_metadata(Record& record, const WheelMetadata& metadata) const;

  const Workspace& workspace_;
  const Manifest& manifest_;
  bool use_conda_;
  std::set<std::string> unsurveyed_;
  std::set<std::string> unasked_;
};

}  // namespace envctl::ops
