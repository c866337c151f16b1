#include "cli/options.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

int add_packages(const Arguments& arguments, Console& console) {
  if (arguments.operands.empty() && !arguments.has("--requirements") &&
      !arguments.has("--editable")) {
    throw Error("`envctl add` needs a SPEC, `-r FILE` or `-e DIR`")
        .hint("see `envctl add --help`")
        .usage();
  }
  return add_and_report(project_workspace(arguments, console), {}, arguments, console);
}

}  // namespace

CommandSpec add_command() {
  return {.name = "add",
          .summary = "Add packages, changing as little else as possible",
          .operands = {"SPEC", "Packages as for pip, wheels, source folders or git URLs", 0,
                       Operands::kAny},
          .options = wish_options() + sync_options(),
          .examples = {"envctl add transformers 'datasets[audio]>=3' wandb",
                       "envctl add -r requirements.txt -e .",
                       "envctl add git+https://example.org/lab/tools.git@v1.2",
                       "envctl add --dry-run 'torch==2.7.*'"},
          .action = add_packages};
}

}  // namespace envctl::cli
