// `verify` and `gc`, over an environment and the store together.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "env/prefix.hpp"
#include "env/receipt.hpp"
#include "env/users.hpp"
#include "store/maintenance.hpp"
#include "sync/workspace.hpp"

namespace envctl::ops {

struct VerifyReport {
  /// Paths are relative to the generation; those of the stable launchers start with `../bin/`.
  std::vector<env::Fault> faults;
  std::vector<store::Damage> damage;

  bool ok() const { return faults.empty() && damage.empty(); }
};

/// Reads every file of the generation, if there is one, and of the store.
VerifyReport verify(const sync::Workspace& workspace,
                    const std::optional<env::Generation>& generation, bool with_store);

/// Drops the damaged entries, fetches again those that the generation needs, and replaces its
/// faulty files in place.
void repair(const sync::Workspace& workspace, const std::optional<env::Generation>& generation,
            const VerifyReport& report);

struct GcResult {
  Strings generations;
  /// Old generations that are, or may be, in use, each with the reason.
  std::vector<std::pair<std::string, env::ProcessTable::Use>> kept;
  store::Garbage garbage;
};

struct GcOptions {
  std::chrono::days keep;
  bool dry_run = false;
  /// Also remove a generation that other users' processes may run in.
  bool ignore_others = false;
};

/// Removes the generations that were retired more than `keep` ago and are not in use, what killed
/// runs left, and the store's entries that nothing uses.
GcResult gc(const sync::Workspace& workspace, const GcOptions& options);

}  // namespace envctl::ops
