// When releases were published, as uv reads it from the indexes.
#pragma once

#include "build/context.hpp"
#include "fetch/uv.hpp"
#include "resolve/repair.hpp"

namespace envctl::providers {

/// What an index cannot answer counts as unknown, so nothing here throws for that.
class IndexHistory : public resolve::ReleaseHistory {
 public:
  IndexHistory(const Interpreter& interpreter, const Version& glibc, build::Context context);

  /// Those of the releases that an index has, each with its files that fit.
  std::vector<fetch::IndexRelease> find(const std::vector<Capability>& releases);

  StringMap days_of(const std::vector<Capability>& releases) override;
  std::optional<Version> newest(const Requirement& range, const std::string& day) override;
  std::optional<Version> oldest(const Requirement& range) override;

 private:
  /// Nothing if there is no answer.
  std::optional<std::vector<fetch::IndexRelease>> ask(const fetch::UvJob& job);
  std::optional<Version> version_for(fetch::UvJob job, const Requirement& range);

  build::Context context_;
  fetch::UvJob job_;
  bool is_reachable_;
  /// By a job's range, day and order.
  std::map<std::string, std::optional<Version>> versions_;
};

}  // namespace envctl::providers
