// When releases were published, as uv reads it from the indexes.
#pragma once

#include "build/context.hpp"
#include "clients/uv.hpp"
#include "resolve/repair.hpp"

namespace envctl::providers {

/// Offline, nothing is known.
class IndexHistory : public resolve::ReleaseHistory {
 public:
  /// For the releases that would fit in this lock.
  IndexHistory(const Lock& lock, const Manifest& manifest, build::Context context);

  /// Those of the releases that an index has, each with its files that fit.
  std::vector<clients::IndexRelease> find(const std::vector<Capability>& releases);

  StringMap days_of(const std::vector<Capability>& releases) override;
  std::optional<Version> newest(const Requirement& range, const std::string& day) override;
  std::optional<Version> oldest(const Requirement& range) override;
  std::optional<Version> newest_of_any_kind(const Requirement& range,
                                            const std::string& day) override;
  Strings days_of_code() override;

 private:
  /// Nothing if there is no answer.
  std::optional<std::vector<clients::IndexRelease>> ask(IndexQuery job);
  std::optional<Version> version_for(IndexQuery job, const Requirement& range);

  build::Context context_;
  IndexQuery job_;
  /// By a job's range, day and order.
  std::map<std::string, std::optional<Version>> versions_;
};

}  // namespace envctl::providers
