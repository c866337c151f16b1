#include "ops/install.hpp"

#include "check/check.hpp"
#include "ops/assemble.hpp"
#include "ops/extras.hpp"
#include "ops/history.hpp"
#include "store/acquire.hpp"

namespace envctl::ops {
namespace {

// Said before anything is fetched, since on a cluster the quota of files runs out before the bytes.
void announce(const Workspace& workspace, const Lock& lock) {
  uint64_t packages = 0, bytes = 0, files = 0, download = 0;
  bool all_measured = true;
  for (const Record& record : lock.packages) {
    if (record.source == Source::base || record.source == Source::group) continue;
    ++packages;
    bytes += record.installed_size;
    files += record.file_count;
    all_measured &= record.file_count != 0 || record.source == Source::conda_forge;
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

void prove_that_it_links(const Workspace& workspace, const Path& draft,
                         const PackageEntries& entries) {
  const check::Report report =
      check::check_generation(draft, {}, workspace.store().cache_folder("check"),
                              fmt::to_string(fmt::join(entries.keys(), " ")));
  // The draft is about to be renamed or removed, so its name would only mislead.
  const auto relative = [&](const std::string& text) {
    return replace_all(text, draft.native() + "/", "");
  };
  Strings errors;
  size_t warnings = 0;
  for (const check::Finding& finding : report.findings) {
    if (finding.severity == check::Severity::error) {
      errors.push_back(relative(fmt::format("{}: {}", check::kind_name(finding.kind),
                                            fmt::join(finding.lines, "\n    "))));
    } else if (finding.kind != check::Kind::driver) {
      ++warnings;
    }
  }
  if (errors.empty() && warnings != 0) {
    workspace.reporter().warn(fmt::format("the check has {}; `envctl check` gives the details",
                                          counted(warnings, "warning")));
  }
  if (errors.empty()) return;
  throw Error("the new environment would not work, so nothing was changed:\n  {}",
              fmt::join(errors, "\n  "))
      .hint("{}", relative(report.findings.front().fix));
}

env::Generation make_generation(const Workspace& workspace, const Lock& lock,
                                const PackageEntries& entries, const ProjectFiles& files) {
  const env::Prefix prefix(workspace.prefix());
  TempFolder draft = prefix.draft();
  const env::Generation made{"", draft.path()};
  env::materialize(lock, entries.packages(), made.root, workspace.reporter());
  // `is_complete` takes a folder's new time for a sign of damage, and would look more closely.
  const Path own_folder = made.lock_file().parent_path();
  const std::time_t sealed = fs::last_write_time(own_folder);
  if (read_file(made.lock_file()) != files.lock) write_file(made.lock_file(), files.lock, 0444);
  write_file(made.project_file(), files.project, 0444);
  if (const auto live = prefix.current()) record_parent(made, *live);
  record_project(workspace, made);
  fs::last_write_time(own_folder, sealed);
  if (const auto live = prefix.current(); live && !belongs_to_project(workspace, *live)) {
    workspace.reporter().warn(fmt::format(
        "`{}` held another project's environment; `envctl rollback --prefix` brings that back",
        prefix.root()));
  }
  prove_that_it_links(workspace, made.root, entries);
  return prefix.publish(std::move(draft));
}

}  // namespace

env::Generation install(const Workspace& workspace, const Transaction& transaction,
                        const Lock& lock, const ProjectFiles& files) {
  announce(workspace, lock);
  const PackageEntries entries = prepare_packages(workspace, lock);
  require_extras_locked(workspace, lock, entries);

  const env::Prefix prefix(workspace.prefix());
  const bool was_environment = prefix.exists();
  const bool was_there = fs::exists(prefix.root());
  std::optional<env::Generation> generation;
  try {
    generation = make_generation(workspace, lock, entries, files);
    workspace.store().remember(generation->root, entries.keys());
    transaction.commit(*generation);
  } catch (const std::exception&) {
    const auto live = prefix.current();
    if (!was_environment && !live) {
      prefix.remove_unused(!was_there);
    } else if (generation && (!live || live->name != generation->name)) {
      prefix.remove(*generation);
    }
    throw;
  }
  return *generation;
}

}  // namespace envctl::ops
