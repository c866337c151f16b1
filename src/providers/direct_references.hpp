// Packages that a project names by their place: `name @ ./dir`, `name @ ./x.whl`,
// `name @ git+URL@rev`.
#pragma once

#include <string>

#include "build/context.hpp"
#include "manifest/manifest.hpp"

namespace envctl::providers {

/// The record of a requirement with a `url`, with its source pinned. A wheel's is complete; a
/// source's has no dependencies yet (see `RecipeInferrer`).
Record record_of_reference(const Requirement& wanted, bool editable, const Manifest& manifest,
                           const build::Context& context);

/// The name of the package at a path or a git URL. A repository is fetched to learn it.
std::string name_at(const std::string& url, const build::Context& context);

/// Makes a record take its source from a local directory or archive.
void take_source_from(const LocalPath& place, const fetch::Options& options, Record& record);

/// How a record's source is not as locked, as in "`../x` has changed"; else empty.
std::string source_drift(const Record& record, const fetch::Options& options);

}  // namespace envctl::providers
