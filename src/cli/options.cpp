#include "cli/options.hpp"

namespace envctl::cli {

Option json_option() {
  return {"--json", "", "Print the result as JSON"};
}

Option env_option() {
  return {"--env", "NAME", "One of the project's named environments (default: $ENVCTL_ENV)"};
}

Option prefix_option() {
  return {"--prefix", path_value("DIR"),
          "The environment's directory (default: in .envctl beside envctl.toml)"};
}

Option generation_option() {
  return {"--generation", "NAME", "Use this generation rather than the live one"};
}

Option manifest_option() {
  return {"--manifest", path_value("DIR"), "A directory of further records, rules and profiles",
          true};
}

Manifest stated_manifest(const Arguments& arguments, Arch arch) {
  const Strings folders = arguments.values("--manifest");
  return Manifest::load(arch, std::vector<Path>(folders.begin(), folders.end()));
}

std::vector<Option> target_options() {
  return {
      {"--target", path_value("FILE"), "The nodes to run on, as `envctl probe` prints them", true},
      {"--arch", "NAME", "Their architecture: x86-64 or aarch64, which GH200 and GB200 imply"},
      {"--gpu", "GPUS", "Their GPUs: sm_89, 8.9 or A100, with commas between several", true},
      {"--driver", "VERSION", "Their NVIDIA driver, such as 535.104.05"},
      {"--glibc", "VERSION", "Their glibc, such as 2.28"}};
}

Target stated_target(const Arguments& arguments) {
  for (const std::string& manifest : arguments.values("--manifest")) extend_cuda_table(manifest);
  Target target;
  for (const std::string& file : arguments.values("--target")) {
    const Target nodes = read_target_file(file);
    with_context(file, [&] { nodes.require_plausible(); });
    target.merge(nodes);
  }
  Target flags;
  try {
    for (const std::string& list : arguments.values("--gpu")) {
      std::ranges::for_each(split_gpu_list(list), require_supported_gpu);
      flags.add_gpus(list);
    }
    if (const auto arch = arguments.value("--arch")) flags.arch = parse_arch(*arch);
    if (const auto driver = arguments.value("--driver")) flags.driver = Version::parse(*driver);
    if (const auto glibc = arguments.value("--glibc")) flags.glibc = Version::parse(*glibc);
    flags.require_plausible();
  } catch (Error& error) {
    throw std::move(error).usage();
  }
  target.override_with(flags);
  return target;
}

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace envctl::cli
