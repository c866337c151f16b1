#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

int add_packages(const Arguments& arguments, Console& console) {
  const auto is_given = [&](const Option& option) { return arguments.has(long_name(option)); };
  if (arguments.operands.empty() && std::ranges::none_of(package_options(), is_given)) {
    throw Error("`envctl add` needs a SPEC, `-r FILE`, `-e DIR` or `--for FILE`")
        .hint("see `envctl add --help`")
        .usage();
  }
  return add_and_report(project_workspace(arguments, console), {}, arguments, console);
}

}  // namespace

CommandSpec add_command() {
  return {.name = "add",
          .summary = "Add packages, changing as little else as possible",
          .operands = {"SPEC", "Packages as for pip, wheels, source directories or git URLs", 0,
                       Operands::kAny},
          .options = package_options() + sync_options(),
          .examples = {"envctl add transformers 'datasets[audio]>=3' wandb",
                       "envctl add -r requirements.txt -e .",
                       "envctl add git+https://example.org/lab/tools.git@v1.2",
                       "envctl add --dry-run 'torch==2.7.*'"},
          .action = add_packages};
}

}  // namespace envctl::cli
