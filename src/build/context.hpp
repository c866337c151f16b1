#pragma once

#include "base/reporter.hpp"
#include "fetch/options.hpp"
#include "store/store.hpp"

namespace envctl::build {

/// Where sources and packages come from, and where results go.
struct Context {
  const store::Store& store;
  const fetch::Options& fetch;
  Reporter& reporter;
};

}  // namespace envctl::build
