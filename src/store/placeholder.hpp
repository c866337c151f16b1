#pragma once

#include "store/entry_writer.hpp"

namespace envctl::store {

/// Puts `kPlaceholderPrefix` where an unpacked conda package says that it has its build prefix.
void replace_placeholders(EntryWriter& writer);

}  // namespace envctl::store
