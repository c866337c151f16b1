// bin/envctl (runtime/front.cpp) serves the plain forms of this command without coming here.

#include "cli/become.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"

namespace envctl::cli {

CommandSpec run_command() {
  return {.name = "run",
          .summary = "Run a command in the environment",
          .operands = {.name = "CMD",
                       .help = "The command and its arguments; envctl's options end here",
                       .least = 1,
                       .most = Operands::kAny,
                       .end_options = true},
          .options = {prefix_option(),
                      {"--generation", "NAME", "Use this generation rather than the live one"}},
          .examples = {"envctl run torchrun --nproc-per-node 2 train.py",
                       "envctl run --prefix /tmp/staged --generation g3 python -V"},
          .action = [](const Arguments& arguments, Console&) -> int {
            become(locate_generation(arguments), arguments.operands);
          }};
}

}  // namespace envctl::cli
