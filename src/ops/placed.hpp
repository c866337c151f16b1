// Packages that a project names by their place: `name @ ./dir`, `name @ ./x.whl`,
// `name @ git+URL@rev`.
#pragma once

#include <string>

#include "model/manifest.hpp"
#include "ops/workspace.hpp"

namespace envctl::ops {

/// What a user typed for a package, as a requirement with a name: a SPEC, or a folder, a wheel, an
/// sdist or a git URL, each perhaps with `[extras]`. A path is taken from the current folder and
/// becomes the project's. A repository is fetched to learn its name.
Requirement name_package(const Workspace& workspace, const std::string& typed);

/// The record of a requirement with a `url`, with its source pinned. A wheel's is complete; a
/// source's has no dependencies yet (see `Outfitter`).
Record placed_record(const Workspace& workspace, const Manifest& manifest,
                     const Requirement& wanted, bool editable);

/// A part of a URL with each `%XX` as its byte.
std::string percent_decode(std::string_view text);

/// The record that takes its source from a local folder or archive.
void take_source_from(const Workspace& workspace, const std::string& place, Record& record);

}  // namespace envctl::ops
