#include "ops/mirror.hpp"

#include "base/hash.hpp"
#include "build/builder.hpp"
#include "build/inputs.hpp"
#include "build/plan.hpp"
#include "fetch/fetch.hpp"
#include "sync/assemble.hpp"
#include "sync/locking.hpp"
#include "sync/sync.hpp"
#include "sync/tools.hpp"

namespace envctl::ops {

namespace {

void state_hashes_of_builds(const sync::Workspace& workspace, const Lock& lock,
                            const Path& folder) {
  sync::Job job{.lock_only = true, .alone = true};
  for (const Record* record : build::build_order(lock)) {
    const std::string key = build::build_key(lock, *record);
    const Path archive = folder / build::build_archive_name(key),
               note = archive.native() + ".sha256";
    if (!is_file(archive)) continue;
    if (!is_file(note)) replace_file(note, sha256_file(archive) + "\n");
    // Another mirror may have another build of the same key.
    Strings hashes = workspace.hashes().contains(key) ? workspace.hashes().at(key) : Strings();
    const std::string hash(trim(read_file(note)));
    if (contains(hashes, hash)) continue;
    hashes.push_back(hash);
    job.settings.hashes[key] = std::move(hashes);
  }
  if (job.settings.hashes.empty() || ::access(workspace.folder().c_str(), W_OK) != 0) return;
  sync::carry_out(workspace, job);
  workspace.reporter().note("Wrote the hashes of the builds to envctl.toml");
}

}  // namespace

void save_mirror(const sync::Workspace& place, const Path& folder) {
  const Project project = place.parse(read_file(place.project_file()));
  const sync::Workspace workspace = place.for_project(project);
  if (!is_file(workspace.lock_file()))
    throw Error("there is no `{}`", workspace.lock_file()).hint("make it with `envctl lock`");
  const Lock lock = read_lock(workspace.lock_file());
  if (const std::string reason = sync::staleness(workspace, project, lock); !reason.empty()) {
    throw Error("`{}` is out of date: {}", workspace.lock_file(), reason)
        .hint("run `envctl lock` first");
  }
  fetch::download(lock.packages, folder, workspace.fetch_options(), workspace.reporter());
  sync::save_tools(workspace, lock, folder);
  if (std::ranges::none_of(lock.packages,
                           [](const Record& each) { return each.recipe.has_value(); }))
    return;
  if (const auto left = build::save_builds(lock, folder, sync::build_context(workspace))) {
    workspace.reporter().warn(fmt::format(
        "{} must be built on an {} node. The mirror has all that the build needs; there, run: "
        "ENVCTL_MIRROR={} {} --locked --offline",
        *left, lock.arch(), shell_quote(absolute_path(folder).native()),
        workspace.command("create")));
  }
  state_hashes_of_builds(workspace, lock, folder);
}

}  // namespace envctl::ops
