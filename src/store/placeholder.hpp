#pragma once

#include "store/entry_writer.hpp"

namespace envctl::store {

/// Puts `kPlaceholderPrefix` where an unpacked conda package says that it has its build prefix.
void replace_placeholders(EntryWriter& writer);

/// A file of a conda package that had the build prefix.
struct PrefixedFile {
  const Member* member;
  bool binary;
  /// In a binary, how much longer than `kPlaceholderPrefix` a prefix may be.
  size_t room;
};

std::vector<PrefixedFile> prefixed_files(const Entry& package);

}  // namespace envctl::store
