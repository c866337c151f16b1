#include "ops/mirror.hpp"

#include "build/builder.hpp"
#include "fetch/fetch.hpp"
#include "ops/assemble.hpp"
#include "ops/compiler_cache.hpp"
#include "ops/locking.hpp"

namespace envctl::ops {

void save_mirror(const Workspace& workspace, const Path& folder) {
  const Project project = workspace.parse(read_file(workspace.project_file()));
  if (!is_file(workspace.lock_file()))
    throw Error("there is no `{}`", workspace.lock_file()).hint("make it with `envctl lock`");
  const Lock lock = read_lock(workspace.lock_file());
  if (const std::string reason = staleness(workspace, project, lock); !reason.empty()) {
    throw Error("`{}` is out of date: {}", workspace.lock_file(), reason)
        .hint("run `envctl lock` first");
  }
  workspace.use_indexes(project.indexes);
  fetch::download(lock.packages, folder, workspace.fetch_options(), workspace.reporter());
  if (std::ranges::none_of(lock.packages,
                           [](const Record& each) { return each.recipe.has_value(); }))
    return;
  save_compiler_cache(workspace, lock, folder);
  if (const auto left = build::save_builds(lock, folder, build_context(workspace))) {
    workspace.reporter().warn(fmt::format(
        "{} must be built on an {} node. The mirror has all that the build needs; there, run: "
        "ENVCTL_MIRROR={} {} --locked --offline",
        *left, lock.arch(), shell_quote(absolute_path(folder).native()),
        workspace.command("create")));
  }
}

}  // namespace envctl::ops
