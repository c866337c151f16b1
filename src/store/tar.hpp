#pragma once

#include "store/entry_writer.hpp"

namespace envctl::store {

/// Reads ustar, GNU and pax archives. Of a member's attributes only its exec bit is kept.
void unpack_tar(Stream& bytes, EntryWriter& writer);

}  // namespace envctl::store
