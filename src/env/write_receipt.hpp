#pragma once

#include "env/tree.hpp"

namespace envctl::env {

/// Writes the receipt for the tree that is now in `generation`, and gives every folder one time in
/// the past. Any later deletion changes that time, however coarse the file system's clock.
void write_receipt(const Tree& tree, const Strings& folders, const Path& generation);

}  // namespace envctl::env
