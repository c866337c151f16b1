// The receipt lists every file of a generation with its hash and its package.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "env/materialize.hpp"

namespace envctl::env {

struct Fault {
  enum class Kind { missing, altered };

  Kind kind;
  std::string path;   ///< Relative to the generation.
  std::string owner;  ///< The package's key, or empty for one of envctl's own files.
};

/// Whether every file is still there. It takes one call a folder, and reads no file: a folder is
/// listed only if its time has changed, as after a deletion or `cp -r`.
bool is_complete(const Path& generation);

/// The packages' files that have other bytes than they were installed with. Those that are open
/// for edits count only on request.
Strings edited_files(const Path& generation, bool with_open = false);

/// Compares every file with the receipt, by content. A lost receipt is a fault too.
std::vector<Fault> verify(const Path& generation, Reporter& reporter);

/// Replaces the faulty files, each by rename, so that running jobs are not disturbed. `lock`,
/// `packages` and `variables` are what the generation was made from; the packages' store entries
/// must be intact.
void repair(const Lock& lock, std::span<const Package> packages, const Path& generation,
            std::span<const Fault> faults, Reporter& reporter, const StringMap& variables = {});

/// A generation as its receipt has it, which is the same for every copy of it.
struct Listing {
  struct File {
    std::string path;
    uint64_t size = 0;
    uint64_t hash = 0;
    bool executable = false;
    std::string owner;
  };

  std::vector<File> files;
  /// In order, so that each comes before those below it; the first is the empty path.
  Strings folders;
  /// The receipt's own files, by path, without the time of their making.
  std::map<std::string, std::string> lists;
};

/// Throws if the receipt is lost.
Listing read_listing(const Path& generation);
/// The files and links that the receipt does not list, apart from bytecode, and the edited ones. If
/// it is lost, those that are writable.
Strings added_files(const Path& generation);
/// Adds the bytecode that a trial has left in `folder`, and has listed there in the file `used`.
void adopt_bytecode(const Path& generation, const Path& folder);

/// Dates the receipt and the folders of a generation that was written from a listing.
void reset_receipt_times(const Path& generation);

}  // namespace envctl::env
