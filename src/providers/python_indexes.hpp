// The resolver's questions to PyPI and other indexes, as jobs for uv, and its answers as records.
#pragma once

#include "build/context.hpp"
#include "resolve/providers.hpp"

namespace envctl::providers {

Answer<resolve::IndexAnswer> ask_indexes(const IndexQuery& query, const build::Context& context);

/// By name, those of `pythons` for which a release has a wheel. One with none is left out.
std::map<std::string, std::set<std::string>> wheels_by_python(
    const std::vector<Capability>& releases, const IndexQuery& query, const Strings& pythons,
    const build::Context& context);

}  // namespace envctl::providers
