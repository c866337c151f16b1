#pragma once

#include <unordered_set>

#include "env/tree.hpp"

namespace envctl::env {

/// Writes the receipt for the tree that is now in `generation`, and gives every folder one time in
/// the past. Any later deletion changes that time, however coarse the file system's clock.
void write_receipt(const Tree& tree, const Strings& folders, const Path& generation);

/// Takes all out of an earlier draft but the stored files that the tree has too, and returns those.
std::unordered_set<std::string> keep_matching(const Tree& tree, const Strings& folders,
                                              const Path& draft);

}  // namespace envctl::env
