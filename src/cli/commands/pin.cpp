#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "env/prefix.hpp"

namespace envctl::cli {
namespace {

int pin_generation(const Arguments& arguments, Console& console) {
  const env::Prefix prefix(locate_prefix(arguments));
  const env::Generation generation =
      arguments.operands.empty() ? prefix.live() : prefix.generation(arguments.operands[0]);
  prefix.pin(generation, !arguments.has("--remove"));
  console.print(generation.name + "\n");
  return kDone;
}

}  // namespace

CommandSpec pin_command() {
  return {.name = "pin",
          .summary = "Keep a generation whatever its age, and print its name",
          .operands = {"GENERATION", "The one to keep (default: the live one)", 0, 1},
          .options = {{"--remove", "", "Remove the pin"}, env_option(), prefix_option()},
          .examples = {"sbatch --wrap \"envctl run --generation $(envctl pin) python train.py\"",
                       "envctl pin --remove g3"},
          .action = pin_generation};
}

}  // namespace envctl::cli
