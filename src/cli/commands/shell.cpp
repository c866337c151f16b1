#include "base/variables.hpp"
#include "cli/become.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"

namespace envctl::cli {

CommandSpec shell_command() {
  return {
      .name = "shell",
      .summary = "Start a shell in the environment",
      .options = {env_option(), prefix_option(), generation_option()},
      .examples = {"envctl shell"},
      .action = [](const Arguments& arguments, Console& console) -> int {
        const Path generation = locate_runnable_generation(arguments).root;
        console.note(fmt::format(
            "This shell stays on `{}`, whatever changes later; leave it with `exit`", generation));
        pass_on_environment(arguments);
        become(generation, {variable("SHELL").value_or("/bin/sh")});
      }};
}

}  // namespace envctl::cli
