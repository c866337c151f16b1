// All that the resolver learns from outside. It does no I/O of its own, so tests give it fakes.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "project/index_query.hpp"
#include "project/lock.hpp"
#include "spec/conflict.hpp"

namespace envctl::resolve {

struct IndexAnswer {
  /// The chosen ones among the query's `known`.
  std::vector<Capability> known;
  /// The others, as their metadata has them. An sdist has an empty recipe.
  std::vector<Record> found;
};

struct CondaQuery {
  std::vector<Requirement> requirements;
  /// Ranges that hold if a package is in the answer.
  std::vector<Requirement> constraints;
  /// The newest CUDA that builds may use; none for CPU builds.
  std::optional<Version> cuda;
  Version glibc;
};

/// What is still to be learned of a source that no recipe covers.
struct Inference {
  bool is_unread = true;
  // Only its build backend can tell these.
  bool lacks_build_needs = false;
  bool lacks_metadata = false;
};

/// A conflict that another Python might not have is about `python`.
class Providers {
 public:
  virtual ~Providers() = default;

  virtual Answer<IndexAnswer> resolve_on_indexes(const IndexQuery& query) = 0;
  /// By name, the Pythons, such as "3.11", for which these sdists' releases have wheels.
  virtual std::map<std::string, std::set<std::string>> pythons_with_wheels(
      const std::vector<Capability>& releases, const IndexQuery& query) = 0;
  virtual Answer<std::vector<Record>> resolve_on_conda(const CondaQuery& query) = 0;
  /// Fetches the files, and adds to the records what only those show.
  virtual void measure(std::vector<Record>& records) = 0;

  /// The record of a requirement with a `url`. A source's has an empty recipe.
  virtual Record direct_reference(const Requirement& wanted, bool editable) = 0;
  /// Whether a locked direct reference is still as it was.
  virtual bool is_unchanged(const Record& locked) = 0;
  /// Adds what can be learned of a source with this lock, which holds it. Returns whether the
  /// record changed, and so must be solved again.
  virtual bool infer_recipe(Record& source, Inference& state, const Lock& lock) = 0;
};

/// Whether a record was named by its path or URL.
inline bool is_direct_reference(const Record& record) {
  return record.outside && (record.source() == Source::path || record.source() == Source::git);
}

}  // namespace envctl::resolve
