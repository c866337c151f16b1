// The source of a record that has a recipe: an sdist, a repository or a folder.
#pragma once

#include "build/context.hpp"
#include "build/file_tree.hpp"
#include "manifest/record.hpp"

namespace envctl::build {

/// The absolute `location` of a local file or folder.
Path local_path(const Record& record, const fetch::Options& options);

/// The hash that a local file or folder has now. That of an editable folder covers only what its
/// build reads, since its Python files are used in place.
std::string local_hash(const Record& record, const fetch::Options& options);

/// Gives a repository's record its commit, submodules and tree hash, unless it has them.
void pin_repository(Record& record, const Context& context);

/// The locked source, from the store, the mirror or its origin. Throws if it differs from the lock.
FileTree source_of(const Record& record, const Context& context);

/// A mirror's name for a repository's tree.
std::string tree_archive_name(const Record& record);

}  // namespace envctl::build
