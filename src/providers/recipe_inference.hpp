// A source from outside the manifest has no recipe, so one is made for it from what it shows. That
// takes turns with the solver: what a build needs depends on the lock, and the lock on that.
#pragma once

#include "build/context.hpp"
#include "manifest/manifest.hpp"
#include "resolve/providers.hpp"
#include "spec/wheel.hpp"

namespace envctl::providers {

class RecipeInferrer {
 public:
  RecipeInferrer(const Manifest& manifest, bool use_conda, build::Context context)
      : manifest_(manifest), use_conda_(use_conda), context_(std::move(context)) {}

  /// Adds what can be learned with this lock, which holds the record: first its build requirements
  /// and compilers, and once those are met, whatever only its build backend can tell. Returns
  /// whether the record changed, and so must be solved again.
  bool advance(Record& record, resolve::Inference& state, const Lock& lock) const;

 private:
  resolve::Inference read_source(Record& record, const Lock& lock) const;
  void adopt_metadata(Record& record, const WheelMetadata& metadata) const;

  const Manifest& manifest_;
  bool use_conda_;
  build::Context context_;
};

}  // namespace envctl::providers
