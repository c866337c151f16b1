#include "ops/mirror.hpp"

#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

int run_mirror(const Arguments& arguments, Console& console) {
  const auto project = find_project();
  if (!project) {
    throw Error("there is no `envctl.toml` in `{}` or above it", fs::current_path())
        .hint("start a project with `envctl create`");
  }
  const Path folder = absolute_path(arguments.operands[0]);
  const sync::Workspace workspace = workspace_at(*project, arguments, console);
  ops::save_mirror(workspace, folder);
  console.note(fmt::format("Saved; with no network, run: ENVCTL_MIRROR={} {} --locked --offline",
                           shell_quote(folder.native()), workspace.command("create")));
  const Strings others = workspace.parse(read_file(workspace.project_file())).environments;
  if (workspace.environment().empty() && !others.empty())
    console.note(fmt::format("That is the top level. To save {} too, add `--env NAME`",
                             fmt::join(others, ", ")));
  return kDone;
}

}  // namespace

CommandSpec mirror_command() {
  return {
      .name = "mirror",
      .group = Group::cluster,
      .summary = "Save all that the lock needs, for nodes with no network",
      .operands = {path_value("DIR"), "The mirror; its existing files are kept", 1, 1},
      .options = {{"--offline", "", "Take files only from the directory that ENVCTL_MIRROR names"},
                  env_option()},
      .examples = {"envctl mirror /project/mirror",
                   "ENVCTL_MIRROR=/project/mirror envctl create --locked --offline"},
      .action = run_mirror};
}

}  // namespace envctl::cli
