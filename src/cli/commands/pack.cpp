#include "cluster/pack.hpp"

#include "base/fd.hpp"
#include "base/process.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "cluster/image.hpp"
#include "sync/locking.hpp"
#include "sync/other_environments.hpp"
#include "sync/tools.hpp"

namespace envctl::cli {
namespace {

void refuse_to_overwrite_other_file(const Path& file) {
  if (!fs::exists(file) || is_folder(file)) return;
  if (!is_file(file))
    throw Error("`{}` is not a regular file", file).hint("name one, such as `env.tar.zst`");
  std::string head(48, '\0');
  head.resize(read_full(open_file(file), head, file));
  if (head.empty() || contains(head, "envctl pack") || cluster::is_own_image(file)) return;
  throw Error("`{}` exists and is not a pack", file).hint("remove it, or choose another name");
}

bool names_an_image(const Path& file) {
  const std::string name = lower(file.filename().native());
  if (glob_match_any(Strings{"*.sqsh", "*.sqfs", "*.squashfs"}, name)) return true;
  if (!glob_match_any(Strings{"*.sif", "*.simg", "*.img", "*.erofs", "*.iso", "*.zip", "*.7z",
                              "*.tar", "*.tgz", "*.gz", "*.xz", "*.bz2", "*.lz4"},
                      name))
    return false;
  throw Error("`{}` promises a format that envctl does not write", file.filename())
      .hint("end the name in `.sqsh` for an image, or in `.tar.zst`")
      .usage();
}

// Empty if the host's have to do.
Path image_tools(const sync::Workspace& workspace) {
  try {
    return sync::install_tools(
        workspace, sync::tools_lock({sync::kImageWriter, sync::kImageMounter}, kHostArch));
  } catch (Error& error) {
    error.add_context("an image needs squashfs-tools and squashfuse");
    if (error.code() != 0 || !find_program("mksquashfs")) throw;
    workspace.reporter().warn(
        "squashfuse cannot be had from conda-forge, so each node needs its own `squashfuse_ll` "
        "or `unsquashfs` on PATH");
    return {};
  }
}

// Nothing that runs from the pack will say so.
void warn_if_out_of_date(const sync::Workspace& workspace, const env::Generation& generation) {
  const std::string file = sync::unapplied_file(workspace, generation);
  std::string reason = file.empty() ? "" : fmt::format("`{}` has changed", file);
  try {
    const Project project = workspace.parse(read_file(workspace.project_file()));
    if (reason.empty())
      reason = sync::staleness(workspace.for_project(project), project,
                               read_lock(generation.lock_file()));
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!reason.empty())
    workspace.reporter().warn(
        fmt::format("the environment is out of date, because {}; run `{}` and pack again", reason,
                    workspace.command("create")));
}

int run_pack(const Arguments& arguments, Console& console) {
  const env::Generation generation = locate_generation(arguments);
  Path file = arguments.operands[0];
  // A link stays one, also if it leads to no file yet.
  for (int links = 0; fs::is_symlink(file) && links < 40; ++links) {
    file = fs::absolute(fs::read_symlink(file), fs::absolute(file).parent_path());
  }
  refuse_to_overwrite_other_file(file);
  const sync::Workspace workspace = any_workspace(arguments, console);
  const cluster::Packed packed = cluster::pack(
      generation, file, console,
      names_an_image(arguments.operands[0]) ? std::optional(image_tools(workspace)) : std::nullopt);
  if (!arguments.has("--prefix") && !arguments.has("--generation"))
    warn_if_out_of_date(workspace, generation);
  console.note(fmt::format("Packed {} ({}) into {} ({})", counted(packed.files, "file"),
                           human_bytes(packed.bytes), file, human_bytes(packed.size)));
  return kDone;
}

}  // namespace

CommandSpec pack_command() {
  return {.name = "pack",
          .group = Group::cluster,
          .summary = "Write the environment as one compressed file",
          .operands = {path_value("FILE"),
                       "NAME.sqsh for an image to run from, or NAME.tar.zst for a pack", 1, 1},
          .options = {env_option(),
                      prefix_option(),
                      {"--generation", "NAME", "Pack this generation rather than the live one"}},
          .examples = {"envctl pack env.sqsh", "envctl pack env.tar.zst"},
          .action = run_pack};
}

}  // namespace envctl::cli
