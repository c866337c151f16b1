#include "sync/install.hpp"

#include <sys/stat.h>

#include <future>

#include "base/hash.hpp"
#include "env/patches.hpp"
#include "env/receipt.hpp"
#include "launch/names.hpp"
#include "launch/project_variables.hpp"
#include "store/acquire.hpp"
#include "sync/assemble.hpp"
#include "sync/extras.hpp"
#include "sync/generations.hpp"
#include "sync/verdict_note.hpp"

namespace envctl::sync {
namespace {

void announce(const Workspace& workspace, const Lock& lock) {
  const auto packages = std::ranges::count_if(lock.packages, [](const Record& each) {
    return each.source() != Source::base && each.source() != Source::group;
  });
  if (packages == 0) return;
  const std::vector<Record> missing = store::missing(workspace.store(), lock.packages);
  uint64_t download = 0;
  for (const Record& record : missing) download += record.size;
  workspace.reporter().note(
      fmt::format("Installing {}; {} to fetch{}", counted(packages, "package"),
                  missing.empty() ? "nothing" : std::to_string(missing.size()),
                  download == 0 ? "" : fmt::format(" ({})", human_bytes(download))));
}

void note_copies(const Workspace& workspace, uint64_t bytes) {
  if (bytes == 0) return;
  struct stat store{}, prefix{};
  ::stat(workspace.store().folder().c_str(), &store);
  ::stat(workspace.prefix().c_str(), &prefix);
  workspace.reporter().note(fmt::format(
      "Copied {} instead of linking, because {}", human_bytes(bytes),
      store.st_dev != prefix.st_dev
          ? "the store is on another file system"
          : "this node lets nobody link to another user's files (`protected_hardlinks`)"));
}

}  // namespace

Draft make_draft(const Workspace& workspace, const Lock& lock, const ProjectFiles& files,
                 std::optional<TempFolder> earlier) {
  announce(workspace, lock);
  const PackageEntries entries = prepare_packages(workspace, lock);
  require_extras_locked(workspace, lock, entries);

  const env::Prefix prefix(workspace.prefix());
  Draft draft{earlier ? *std::move(earlier) : prefix.draft(), entries.keys()};
  const env::Generation made{"", draft.folder.path()};
  const StringMap variables = workspace.parse(files.project).variables;
  const env::Totals totals =
      env::materialize(lock, entries.packages(), made.root, workspace.reporter(), variables);
  note_copies(workspace, totals.copied_bytes);
  // `is_complete` takes a directory's new time for a sign of damage, and would look more closely.
  const Path own_folder = made.lock_file().parent_path();
  const std::time_t sealed = fs::last_write_time(own_folder);
  if (read_file(made.lock_file()) != files.lock) write_file(made.lock_file(), files.lock, 0444);
  workspace.write_project_copy(made.project_file(), files.project);
  if (const auto live = prefix.current()) {
    // One that was open for edits is nothing to go back to.
    const bool is_open = !env::open_packages(live->root).empty();
    record_parent(made, is_open ? parent_of(prefix, *live).value_or(*live) : *live);
  }
  record_project(workspace, made);
  if (!workspace.environment().empty())
    write_file(made.root / launch::kEnvironmentNameFile, workspace.environment(), 0444);
  if (const std::string builds = editable_builds(workspace, lock); !builds.empty())
    write_file(made.root / kEditableBuildsFile, builds, 0444);
  if (std::ranges::any_of(
          variables, [](const auto& each) { return contains(each.second, launch::kProjectMark); }))
    write_file(made.root / std::string(launch::kProjectPathFile), workspace.folder().native(),
               0444);
  // A variable such as KERAS_BACKEND decides what an import does.
  const std::string contents = fmt::format("{}{}{}", fmt::join(draft.keys, " "),
                                           fmt::join(variables, " "), fmt::join(lock.patches, ""));
  // The disk works while the trial does, and `publish` finds little left.
  auto flushing = std::async(std::launch::async, &env::Prefix::flush, prefix);
  draft.verdict = judge_and_note(workspace, lock, made.root, sha256(contents), totals.faults);
  fs::last_write_time(own_folder, sealed);
  if (workspace.options().bytecode && compiles_on_demand(workspace))
    env::adopt_bytecode(made.root, trial_bytecode(workspace));
  flushing.get();
  return draft;
}

env::Generation make_live(const Workspace& workspace, const Transaction& transaction, Draft draft) {
  const env::Prefix prefix(workspace.prefix());
  if (const auto live = prefix.current(); live && !belongs_to_project(workspace, *live)) {
    workspace.reporter().warn(fmt::format(
        "`{}` held another project's environment; `envctl rollback --prefix` brings that back",
        prefix.root()));
  }
  env::Generation generation = prefix.publish(std::move(draft.folder));
  try {
    workspace.store().remember(generation.root, draft.keys);
    transaction.commit(generation);
  } catch (const std::exception&) {
    const auto live = prefix.current();
    if (!live || live->name != generation.name) prefix.remove(generation);
    throw;
  }
  return generation;
}

}  // namespace envctl::sync
