#include "host/probe.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <gnu/libc-version.h>

#include "base/files.hpp"
#include "base/process.hpp"

namespace envctl::host {
namespace {

/// The version in "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 …".
std::optional<Version> driver_version_in(std::string_view text) {
  for (const std::string_view word : split_words(split_once(text, "\n").first)) {
    if (contains(word, ".") && parse_number(replace_all(word, ".", "")))
      return Version::try_parse(word);
  }
  return std::nullopt;
}

/// False if neither the compute capability nor the model says which GPU it is.
bool add_probed_gpu(Target& target, std::string_view model, std::string_view capability) {
  const bool stated = parse_number(replace_all(capability, ".", "")).has_value();
  if (!stated && !is_data_centre_gpu(model).has_value()) return false;
  target.merge(
      {.gpus = {Gpu::parse(stated ? capability : model)}, .gpu_models = {std::string(model)}});
  return true;
}

/// False unless the files name the driver and every GPU.
bool read_kernel_files(const Path& root, Target& target) {
  const Path folder = root / "proc/driver/nvidia";
  target.driver = driver_version_in(read_if_readable(folder / "version"));
  if (!target.driver)
    target.driver = driver_version_in(read_if_readable(root / "sys/module/nvidia/version"));
  bool complete = target.driver.has_value();
  for (const std::string& address : list_folder(folder / "gpus")) {
    const std::string information = read_if_readable(folder / "gpus" / address / "information");
    const std::string_view model = split_once(split_once(information, "Model:").second, "\n").first;
    complete = add_probed_gpu(target, trim(model), "") && complete;
  }
  return complete && !target.gpus.empty();
}

std::optional<Target> ask_nvidia_smi(const Path& program) {
  // Older drivers refuse the whole query if it names compute_cap.
  for (const std::string_view fields : {"driver_version,name,compute_cap", "driver_version,name"}) {
    const Outcome outcome = run({.argv = {program.string(), fmt::format("--query-gpu={}", fields),
                                          "--format=csv,noheader"}});
    if (!outcome.ok()) continue;
    Target target;
    for (const std::string_view line : split_lines(outcome.out)) {
      const auto [driver, rest] = split_once(line, ",");
      const auto [model, capability] = split_once(rest, ",");
      if (model.empty()) continue;
      target.driver = driver_version_in(driver);
      add_probed_gpu(target, trim(model), trim(capability));
    }
    if (target.driver) return target;
  }
  return std::nullopt;
}

#ifdef __x86_64__
/// The levels of the x86-64 psABI. The builtins also ask whether the kernel saves the registers.
std::string cpu_level() {
  unsigned eax = 0, ebx = 0, edx = 0, basic = 0, extended = 0;
  __get_cpuid(1, &eax, &ebx, &basic, &edx);
  __get_cpuid(0x80000001, &eax, &ebx, &extended, &edx);
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  if (!has(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
      !has(extended, bit_LAHF_LM)) {
    return "x86-64";
  }
  if (!has(basic, bit_F16C | bit_FMA | bit_MOVBE) || !has(extended, bit_LZCNT) ||
      !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2")) {
    return "x86-64-v2";
  }
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  return v4 ? "x86-64-v4" : "x86-64-v3";
}
#else
std::string cpu_level() {
  return "";
}
#endif

}  // namespace

Target probe_gpus(const Path& root) {
  Target target;
  if (read_kernel_files(root, target)) return target;
  const auto program = find_program("nvidia-smi");
  return program ? ask_nvidia_smi(*program).value_or(target) : target;
}

Target probe_target() {
  Target target = probe_gpus();
  target.glibc = Version::try_parse(gnu_get_libc_version());
  target.arch = kHostArch;
  target.cpu = cpu_level();
  return target;
}

}  // namespace envctl::host
