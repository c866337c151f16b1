#include "ops/patch.hpp"

#include "cli/options.hpp"
#include "cli/sync_report.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

int patch_packages(Arguments arguments, Console& console) {
  arguments.options[kKeepsPackages] = {};
  const sync::Workspace workspace = project_workspace(arguments, console);
  const Strings& names = arguments.operands;
  if (arguments.has("--save") && arguments.has("--drop"))
    throw Error("`--save` and `--drop` exclude each other").hint("give one").usage();
  if (arguments.has("--save") || arguments.has("--drop")) {
    const auto change = arguments.has("--save") ? ops::save_patches : ops::drop_patches;
    return report_sync(workspace, {}, change(workspace, names), {}, arguments, console);
  }
  console.print(ops::open_for_edits(workspace, names).native() + "\n");
  console.note(fmt::format("Edits there run at once; keep them with `{} --save {}`",
                           workspace.command("patch"), fmt::join(names, " ")));
  return kDone;
}

}  // namespace

CommandSpec patch_command() {
  return {.name = "patch",
          .summary = "Edit an installed package, and keep the edit as a patch",
          .operands = {"NAME", "The packages; their site-packages directory is printed", 1,
                       Operands::kAny},
          .options = {{"--save", "", "Write the edits to patches/NAME.patch, and lock that"},
                      {"--drop", "", "Go back to the package as it was published"},
                      {"--allow-broken", "", "Install even if a package does not import or link"},
                      env_option(),
                      prefix_option()},
          .examples = {"$EDITOR \"$(envctl patch transformers)/transformers/trainer.py\"",
                       "envctl patch --save transformers"},
          .action = patch_packages};
}

}  // namespace envctl::cli
