#include "sync/install.hpp"

#include <future>

#include "base/hash.hpp"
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

// Said before anything is fetched, since on a cluster the quota of files runs out before the bytes.
void announce(const Workspace& workspace, const Lock& lock) {
  uint64_t packages = 0, bytes = 0, files = 0, download = 0;
  bool all_measured = true;
  for (const Record& record : lock.packages) {
    if (record.source() == Source::base || record.source() == Source::group) continue;
    ++packages;
    bytes += record.installed_size;
    files += record.file_count;
    all_measured &= record.file_count != 0 || record.source() == Source::conda_forge;
  }
  if (packages == 0) return;
  const std::vector<Record> missing = store::missing(workspace.store(), lock.packages);
  for (const Record& record : missing) download += record.size;

  std::string text = "Installing " + counted(packages, "package");
  if (files != 0) {
    text += fmt::format(": {}{} in {}, before bytecode", all_measured ? "" : "over ",
                        human_bytes(bytes), counted(files, "file"));
  }
  text += missing.empty() ? "; nothing to fetch" : fmt::format("; {} to fetch", missing.size());
  if (download != 0) text += fmt::format(" ({})", human_bytes(download));
  workspace.reporter().note(text);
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
  // `is_complete` takes a directory's new time for a sign of damage, and would look more closely.
  const Path own_folder = made.lock_file().parent_path();
  const std::time_t sealed = fs::last_write_time(own_folder);
  if (read_file(made.lock_file()) != files.lock) write_file(made.lock_file(), files.lock, 0444);
  workspace.write_project_copy(made.project_file(), files.project);
  if (const auto live = prefix.current()) record_parent(made, *live);
  record_project(workspace, made);
  if (const std::string builds = editable_builds(workspace, lock); !builds.empty())
    write_file(made.root / kEditableBuildsFile, builds, 0444);
  if (std::ranges::any_of(
          variables, [](const auto& each) { return contains(each.second, launch::kProjectMark); }))
    write_file(made.root / std::string(launch::kProjectPathFile), workspace.folder().native(),
               0444);
  // A variable such as KERAS_BACKEND decides what an import does.
  const std::string contents =
      fmt::format("{}{}", fmt::join(draft.keys, " "), fmt::join(variables, " "));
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
