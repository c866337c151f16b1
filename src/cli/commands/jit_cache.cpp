#include "cluster/jit_cache.hpp"

#include "cli/become.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cluster/job.hpp"
#include "cluster/slurm.hpp"

namespace envctl::cli {
namespace {

int save_caches(const Arguments& arguments, Console& console) {
  // A link stays one.
  cluster::save_jit_cache(generation_to_run(arguments, console),
                          fs::weakly_canonical(absolute_path(arguments.operands[0])), console);
  return kDone;
}

int load_caches(const Arguments& arguments, Console& console) {
  const Path file = absolute_path(arguments.operands[0]);
  const bool is_for_all = cluster::leads_a_job() && !arguments.has("--local");
  if (is_for_all && arguments.has("--image"))
    throw Error("each node opens an image itself")
        .hint("put `srun` before this command, or add `--local`")
        .usage();
  const env::Generation generation = generation_to_run(arguments, console);
  if (is_for_all && is_file(file)) {
    cluster::load_jit_cache_on_all_nodes(generation, file, console);
  } else {
    cluster::load_jit_cache(generation, file, console);
  }
  return kDone;
}

}  // namespace

CommandSpec jit_cache_command() {
  const Operands file{path_value("FILE"), "The saved caches", 1, 1};
  const std::vector<Option> options{env_option(), prefix_option(), generation_option(),
                                    image_option()};
  const std::vector<Option> local{{"--local", "", "Load them on this node only, as outside a job"}};
  return {
      .name = "jit-cache",
      .group = Group::cluster,
      .summary = "Carry the kernels that a job compiled to later jobs",
      .subcommands = {
          {.name = "save",
           .summary = "Add this node's Triton, Inductor and CUDA caches to a file",
           .operands = file,
           .options = options,
           .examples =
               {"envctl jit-cache save kernels.jit",
                "srun --ntasks-per-node 1 envctl jit-cache save --prefix \"$prefix\" kernels.jit"},
           .action = save_caches},
          {.name = "load",
           .summary = "Start each node of the job from a file's caches, if they suit it",
           .operands = file,
           .options = options + local,
           .examples = {"envctl jit-cache load kernels.jit"},
           .action = load_caches}}};
}

}  // namespace envctl::cli
