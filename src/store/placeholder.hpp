#pragma once

#include "store/tree.hpp"

namespace envctl::store {

/// Puts `kPlaceholderPrefix` where an unpacked conda package says that it has its build prefix.
void replace_placeholders(Tree& tree);

}  // namespace envctl::store
