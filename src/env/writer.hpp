#pragma once

#include "env/materialize.hpp"
#include "env/tree.hpp"

namespace envctl::env {

/// Every folder that a tree's files need, parents first, the top one ("") among them. Throws if a
/// file is in a folder's way.
Strings folders_of(const Tree& tree);

/// Writes a tree with no symlinks into `folder`. A stored file is a reflink where the file system
/// has them, else a hard link to the store's file or to the same one in `previous`, else a copy.
Totals write_tree(const Tree& tree, const Strings& folders, const Path& folder,
                  const Path& previous, Reporter& reporter);

}  // namespace envctl::env
