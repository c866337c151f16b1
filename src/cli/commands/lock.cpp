#include "cli/describing.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

int lock_project(const Arguments& arguments, Console& console) {
  return describe_and_sync({.lock_only = true, .alone = arguments.has("--env")}, arguments,
                           console);
}

}  // namespace

CommandSpec lock_command() {
  const std::vector<Option> own{
      {"--env", "NAME", "The environment that the options describe; with none, lock only this one"},
      {"--offline", "", "Use only the store and a mirror that is a directory"},
      {"--dry-run", "", "Solve and report, but change nothing"},
      json_option()};
  return {
      .name = "lock",
      .summary = "Write the lock of every environment of the project, and install nothing",
      .operands = {"SPEC", "Packages to add, written as for pip", 0, Operands::kAny},
      .options = description_options() + own,
      .examples = {"envctl lock", "envctl lock --env cluster --profile cuda --target cluster.toml"},
      .action = lock_project};
}

}  // namespace envctl::cli
