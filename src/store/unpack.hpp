#pragma once

#include "store/entry_writer.hpp"

namespace envctl::store {

struct Archive {
  /// Its ending gives the format.
  std::string name;
  /// It is always read to its end.
  Stream& bytes;
  /// The same bytes as a file, if they are one: a zip's members can then be read on `threads`.
  Path file;
  unsigned threads = 1;
  /// A conda client's unpacked copy, on the tree's file system, to be used in its place.
  Path unpacked;
};

void unpack(const Archive& archive, EntryWriter& writer);

}  // namespace envctl::store
