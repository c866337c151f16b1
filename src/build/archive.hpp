#pragma once

#include "build/file_tree.hpp"

namespace envctl::build {

/// Writes a `.tar.zst`, whole or not at all. The same tree always gives the same bytes.
void write_archive(const FileTree& tree, const Path& file);

}  // namespace envctl::build
