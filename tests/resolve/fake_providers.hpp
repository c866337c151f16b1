// Providers over a table of releases, with a plain backtracking resolver in uv's place.
#pragma once

#include "base/toml.hpp"
#include "resolve/providers.hpp"

namespace envctl::testing {

/// A record from a label and its `needs`, such as `"torch 2.2" = { needs = ["numpy"] }`.
Record fake_record(const Toml& entry, Source source, const std::string& python = "");

class FakeProviders : public resolve::Providers {
 public:
  /// `world` has the tables `pypi` and `conda`; see scenarios/world.toml.
  explicit FakeProviders(const Toml& world) : world_(world) {}

  Answer<resolve::IndexAnswer> resolve_on_indexes(const IndexQuery& query) override;
  std::map<std::string, std::set<std::string>> pythons_with_wheels(
      const std::vector<Capability>& releases, const IndexQuery& query) override;
  Answer<std::vector<Record>> resolve_on_conda(const resolve::CondaQuery& query) override;
  void measure(std::vector<Record>& records) override;
  Record direct_reference(const Requirement& wanted, bool editable) override;
  bool is_unchanged(const Record& /*locked*/) override { return true; }
  bool infer_recipe(Record& source, resolve::Inference& state, const Lock& lock) override;

  /// Releases that were published after this day are not there yet.
  std::string today;
  int questions = 0;
  /// The labels of the records that were measured.
  Strings fetched;

 private:
  const Toml& entry_of(const Record& record) const;

  const Toml& world_;
};

}  // namespace envctl::testing
