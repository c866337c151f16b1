#include "cluster/stage.hpp"

#include "base/files.hpp"
#include "cli/command.hpp"
#include "cluster/jit_cache.hpp"
#include "cluster/job.hpp"
#include "cluster/pack.hpp"
#include "cluster/slurm.hpp"

namespace envctl::cli {
namespace {

int run_stage(const Arguments& arguments, Console& console) {
  const Path file = arguments.operands[0];
  const auto into = arguments.value("--into");
  const Path parent = into ? absolute_path(*into) : cluster::default_stage_parent();
  if (const auto answer = cluster::answer_survey(file, parent)) {
    console.print(*answer + "\n");
    return kDone;
  }
  const cluster::Pack pack(file);
  const Path caches =
      arguments.has("--jit-cache") ? absolute_path(*arguments.value("--jit-cache")) : Path();
  const bool is_for_all = cluster::leads_a_job() && !arguments.has("--local");
  const bool sends_caches = is_for_all && is_file(caches);
  const Path prefix = is_for_all ? cluster::stage_on_all_nodes(
                                       pack, parent, sends_caches ? caches : Path(), console)
                                 : cluster::stage_here(pack, parent, console);
  if (!caches.empty() && !sends_caches) {
    cluster::load_jit_cache({cluster::kPackedGeneration, prefix / cluster::kPackedGeneration},
                            caches, console);
  }
  console.print(prefix.native() + "\n");
  return kDone;
}

}  // namespace

CommandSpec stage_command() {
  return {
      .name = "stage",
      .group = Group::cluster,
      .summary = "Put a pack on each node of the Slurm job, and print its prefix",
      .operands = {path_value("FILE"), "The pack", 1, 1},
      .options = {{"--into", path_value("DIR"),
                   "A directory on each node's own disk (default: $SLURM_TMPDIR, $TMPDIR or /tmp)"},
                  {"--jit-cache", path_value("FILE"),
                   "Also load what `envctl jit-cache save` wrote, if it exists"},
                  {"--local", "", "Stage on this node only, as outside a job"}},
      .examples = {"prefix=$(envctl stage env.tar.zst) && srun \"$prefix/bin/python\" train.py"},
      .action = run_stage};
}

}  // namespace envctl::cli
