#pragma once

#include <span>
#include <vector>

#include "base/reporter.hpp"
#include "base/text.hpp"
#include "store/entry.hpp"

namespace envctl::store {

enum class AuditLevel {
  /// Sizes, times and modes; a file is read only if one of those has changed.
  quick,
  content,
};

struct Audit {
  /// The files that are missing or altered, sorted.
  Strings damaged;
  /// Some intact file had a new time, which is now in its member; the index should be saved.
  bool retimed = false;
};

/// Compares entries with their files, on all cores, and makes intact files read-only again.
/// `step` is advanced by the bytes of each file.
std::vector<Audit> audit(std::span<Entry> entries, AuditLevel level, Step* step = nullptr);

}  // namespace envctl::store
