#include "cli/describing.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {

CommandSpec create_command() {
  const std::vector<Option> own{
      {"--locked", "", "Install the lock as it is, and fail if it is out of date"}};
  return {
      .name = "create",
      .summary = "Write envctl.toml and the lock, and make the environment",
      .operands = {"SPEC", "Packages, written as for pip", 0, Operands::kAny},
      .options = description_options() + own + sync_options(),
      .examples = {"envctl create --for train.py", "envctl create --profile cpu",
                   "envctl create --env cluster --profile megatron --gpu A100 --driver 535.104.05",
                   "envctl create --gpu sm_89 'torch==2.2.*' 'python==3.11.*' wandb",
                   "envctl create -r pyproject.toml --group dev --gpu A100",
                   "envctl create --from ~/venv/bin/python",
                   "ENVCTL_MIRROR=/shared/mirror envctl create --locked --offline"},
      .action = std::bind_front(describe_and_sync, sync::Job()),
      .alias = "sync"};
}

}  // namespace envctl::cli
