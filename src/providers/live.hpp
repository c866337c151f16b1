// The resolver's providers as they really are: uv, the conda client, the store and the builder.
#pragma once

#include <functional>

#include "build/context.hpp"
#include "manifest/manifest.hpp"
#include "resolve/providers.hpp"

namespace envctl::providers {

class LiveProviders : public resolve::Providers {
 public:
  /// `context` is called at the first need, so that a request that the manifest meets never opens
  /// the store.
  LiveProviders(const Manifest& manifest, const fetch::Options& options, bool use_conda,
                std::function<build::Context()> context)
      : manifest_(manifest),
        options_(options),
        use_conda_(use_conda),
        context_(std::move(context)) {}

  Answer<resolve::IndexAnswer> resolve_on_indexes(const IndexQuery& query) override;
  std::map<std::string, std::set<std::string>> pythons_with_wheels(
      const std::vector<Capability>& releases, const IndexQuery& query) override;
  Answer<std::vector<Record>> resolve_on_conda(const resolve::CondaQuery& query) override;
  void measure(std::vector<Record>& records) override;
  Record direct_reference(const Requirement& wanted, bool editable) override;
  bool is_unchanged(const Record& locked) override;
  bool infer_recipe(Record& source, resolve::Inference& state, const Lock& lock) override;

 private:
  const Manifest& manifest_;
  const fetch::Options& options_;
  bool use_conda_;
  std::function<build::Context()> context_;
  /// By requirement. Each Python that is tried asks for them again.
  std::map<std::string, Record> references_;
};

}  // namespace envctl::providers
