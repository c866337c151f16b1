#include "ops/mirror.hpp"

#include "build/builder.hpp"
#include "fetch/fetch.hpp"
#include "sync/assemble.hpp"
#include "sync/compiler_cache.hpp"
#include "sync/locking.hpp"

namespace envctl::ops {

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
  if (std::ranges::none_of(lock.packages,
                           [](const Record& each) { return each.recipe.has_value(); }))
    return;
  sync::save_compiler_cache(workspace, lock, folder);
  if (const auto left = build::save_builds(lock, folder, sync::build_context(workspace))) {
    workspace.reporter().warn(fmt::format(
        "{} must be built on an {} node. The mirror has all that the build needs; there, run: "
        "ENVCTL_MIRROR={} {} --locked --offline",
        *left, lock.arch(), shell_quote(absolute_path(folder).native()),
        workspace.command("create")));
  }
}

}  // namespace envctl::ops
