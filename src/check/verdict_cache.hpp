// Verdicts that are kept in the store, so that making the same generation again reads no binary.
// They are only a cache: one that cannot be read or written is worked out afresh.
#pragma once

#include <optional>
#include <string>

#include "base/path.hpp"
#include "check/finding.hpp"

namespace envctl::check {

/// Changes when the file does. It leaves out the inode, so nodes with one image agree.
std::string stamp_of(const std::string& path);

/// `outside` are the paths beyond `generation`, present or not, that the verdict rests on.
void save_verdict(const Path& file, const Path& generation, const Report& report,
                  const Strings& outside);
/// The verdict, worded for this generation, unless one of those paths has changed.
std::optional<Report> load_verdict(const Path& file, const Path& generation);

}  // namespace envctl::check
