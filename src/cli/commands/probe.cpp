#include "host/probe.hpp"

#include "base/json.hpp"
#include "cli/options.hpp"

namespace envctl::cli {
namespace {

Json probed_json(const Target& target) {
  const auto version = [](const std::optional<Version>& value) {
    return value ? Json(value->str()) : Json();
  };
  return {{"arch", names_of(target.machine()).name}, {"gpus", to_strings(target.gpus)},
          {"gpu-models", target.gpu_models},         {"driver", version(target.driver)},
          {"glibc", version(target.glibc)},          {"cpu", target.cpu}};
}

int run_probe(const Arguments& arguments, Console& console) {
  const Target target = host::probe_target();
  console.print(arguments.has("--json") ? format_json(probed_json(target))
                                        : format_target_file(target));
  if (target.gpus.empty())
    console.note("This node shows no NVIDIA GPU; for a GPU target, probe a compute node");
  return kDone;
}

}  // namespace

CommandSpec probe_command() {
  return {
      .name = "probe",
      .group = Group::diagnose,
      .summary = "Describe this node's architecture, GPUs, driver, glibc and CPU as a target file",
      .options = {json_option()},
      .examples = {"srun --gpus 1 envctl probe > cluster.toml",
                   "envctl create --profile cuda --target cluster.toml"},
      .action = run_probe};
}

}  // namespace envctl::cli
