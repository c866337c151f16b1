#include "ops/maintenance.hpp"

#include <unistd.h>

#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "build/object_cache.hpp"
#include "env/patches.hpp"
#include "launch/config.hpp"
#include "launch/names.hpp"
#include "store/location.hpp"
#include "sync/assemble.hpp"
#include "sync/transaction.hpp"

namespace envctl::ops {
namespace {

// The lock in `file`, if it is the one that the generation was made from, however it is spelt.
std::optional<Lock> lock_if_same(const Path& file, const env::Generation& generation) {
  try {
    Lock lock = read_lock(file);
    const std::string digest = launch::read_config(generation.root.native()).config.lock_digest;
    if (!digest.empty() && sha256(format_lock(lock)).starts_with(digest)) return lock;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a damaged lock is not the same
  }
  return std::nullopt;
}

bool is_live(const sync::Workspace& workspace, const env::Generation& generation) {
  const auto live = env::Prefix(workspace.prefix()).current();
  return live && live->name == generation.name;
}

std::vector<env::Fault> faults_of(const sync::Workspace& workspace,
                                  const env::Generation& generation) {
  std::vector<env::Fault> faults = env::verify(generation.root, workspace.reporter());
  if (!is_live(workspace, generation)) return faults;
  for (const std::string& name : list_folder(generation.root / "bin")) {
    const Path program = generation.root / "bin" / name;
    if (is_file(program) && ::access(program.c_str(), X_OK) == 0 &&
        !is_file(workspace.prefix() / "bin" / name)) {
      faults.push_back({env::Fault::Kind::missing, "../bin/" + name});
    }
  }
  return faults;
}

Lock lock_to_repair_from(const sync::Workspace& workspace, const env::Generation& generation,
                         const std::vector<env::Fault>& faults) {
  const std::string own = fmt::format("{}/{}", launch::kOwnFolder, launch::kLockFile);
  if (is_file(generation.lock_file()) && !contains(faults, own, &env::Fault::path))
    return read_lock(generation.lock_file());
  if (auto lock = lock_if_same(workspace.lock_file(), generation)) return *std::move(lock);
  throw Error("generation `{}` is missing its lock file, and the project has no copy",
              generation.name)
      .hint("make a new one with `envctl create`");
}

StringMap variables_to_repair_from(const sync::Workspace& workspace,
                                   const env::Generation& generation,
                                   const std::vector<env::Fault>& faults) {
  const auto kept = env::project_variables_of(generation.root);
  if (kept && !contains(faults, launch::kConfigFile, &env::Fault::path)) return *kept;
  for (const Path& file : {generation.project_file(), workspace.project_file()}) {
    if (is_file(file)) return workspace.parse(read_file(file)).variables;
  }
  return {};
}

void repair_generation(const sync::Workspace& workspace, const env::Generation& generation,
                       const std::vector<env::Fault>& faults) {
  const sync::Transaction transaction(workspace);
  const Lock lock = lock_to_repair_from(workspace, generation, faults);
  const sync::PackageEntries prepared = sync::prepare_packages(workspace, lock);
  workspace.store().remember(generation.root, prepared.keys());
  if (faults.empty()) return;
  // The stable launchers may be hard links to the file that was damaged.
  const bool launcher_altered = std::ranges::any_of(faults, [](const env::Fault& fault) {
    return fault.path == launch::kRunLauncher && fault.kind == env::Fault::Kind::altered;
  });
  if (launcher_altered) env::Prefix(workspace.prefix()).drop_launchers_of(generation);
  env::repair(lock, prepared.packages(), generation.root, faults, workspace.reporter(),
              variables_to_repair_from(workspace, generation, faults));
  if (!launcher_altered && !is_live(workspace, generation)) return;
  env::Prefix(workspace.prefix()).refresh_launchers();
  if (!is_file(generation.project_file()) && lock_if_same(workspace.lock_file(), generation)) {
    workspace.write_project_copy(generation.project_file(), read_file(workspace.project_file()));
  }
}

// A lock needs a little room. Where there is none, no other change can get under way either.
std::unique_ptr<sync::Transaction> transaction_unless_full(const sync::Workspace& workspace) {
  try {
    return std::make_unique<sync::Transaction>(workspace);
  } catch (const Error& error) {
    if (error.code() != ENOSPC && error.code() != EDQUOT) throw;
    return nullptr;
  }
}

// A program may have written its results there, and they are not ours to remove.
void save_added_files(const env::Generation& generation, Reporter& reporter) {
  const Strings files = env::without_saved(generation.root, env::added_files(generation.root));
  if (files.empty()) return;
  const Path saved = generation.root.native() + ".saved";
  for (const std::string& file : files) {
    make_folders((saved / file).parent_path());
    if (fs::exists(fs::symlink_status(saved / file))) move_aside(saved / file, "old");
    rename_path(generation.root / file, saved / file);
  }
  reporter.warn(fmt::format("{} contained {} that envctl did not create; moved to `{}`",
                            generation.name, counted(files.size(), "file"), saved));
}

}  // namespace

VerifyReport verify(const sync::Workspace& workspace,
                    const std::optional<env::Generation>& generation, bool with_store) {
  VerifyReport report;
  if (generation) report.faults = faults_of(workspace, *generation);
  if (with_store) {
    const store::Store& store = workspace.store();
    report.damage = store::verify(store, store::all_keys(store), workspace.reporter());
  }
  return report;
}

void repair(const sync::Workspace& workspace, const std::optional<env::Generation>& generation,
            const VerifyReport& report) {
  for (const store::Damage& each : report.damage) store::evict(workspace.store(), each.key);
  if (generation) repair_generation(workspace, *generation, report.faults);
}

GcResult gc(const sync::Workspace& workspace, const GcOptions& options) {
  const auto [keep, dry_run, ignore_others] = options;
  store::require_named_store_usable();
  const env::Prefix prefix(workspace.prefix());
  GcResult result;
  if (!prefix.exists() && workspace.prefix() != workspace.default_prefix()) {
    workspace.reporter().warn(
        fmt::format("`{}` is not an environment, so nothing is removed there", prefix.root()));
  }
  if (!dry_run && prefix.exists()) prefix.clear_abandoned_drafts();
  if (!prefix.expired(keep).empty()) {
    // Asked again under the lock, since a rollback may come in between.
    const auto transaction = dry_run ? nullptr : transaction_unless_full(workspace);
    const env::ProcessTable processes;
    for (const env::Generation& each : prefix.expired(keep)) {
      boost::system::error_code lost;
      const std::time_t made = fs::last_write_time(each.lock_file(), lost);
      const auto use = processes.use_of(each.root, lost ? 0 : made);
      if (use && (use->certain || !ignore_others)) {
        result.kept.emplace_back(each.name, *use);
        continue;
      }
      result.generations.push_back(each.name);
    }
    parallel_for(dry_run ? 0 : result.generations.size(), [&](size_t index) {
      const env::Generation each = prefix.generation(result.generations[index]);
      save_added_files(each, workspace.reporter());
      prefix.remove(each);
    });
  }
  result.garbage = store::collect_garbage(workspace.store(), dry_run);
  // A stopped build is taken up again within days, if at all.
  result.garbage.scratch_folders +=
      build::clear_leftovers(workspace.store(), std::min(keep, std::chrono::days(7)), dry_run);
  return result;
}

}  // namespace envctl::ops
