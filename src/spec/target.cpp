#include "spec/target.hpp"

namespace envctl {
namespace {

constexpr uint64_t kTargetFormat = 1;

template <typename Value>
void insert_sorted(std::vector<Value>& values, const Value& value) {
  const auto place = std::ranges::lower_bound(values, value);
  if (place == values.end() || *place != value) values.insert(place, value);
}

void keep_older(std::optional<Version>& ours, const std::optional<Version>& theirs) {
  if (theirs && (!ours || *theirs < *ours)) ours = theirs;
}

}  // namespace

std::optional<Arch> Target::implied_arch() const {
  if (arch) return arch;
  if (!gpu_with_arm_cpu(gpus, gpu_models).empty()) return Arch::aarch64;
  return cpu.empty() ? std::nullopt : std::optional(Arch::x86_64);
}

void Target::add_gpus(std::string_view list) {
  for (const std::string& name : split_gpu_list(list)) {
    insert_sorted(gpus, Gpu::parse(name));
    if (is_data_centre_gpu(name).has_value()) insert_sorted(gpu_models, name);
  }
}

void Target::require_plausible() const {
  bool has_unknown_model = false;
  for (const std::string& model : gpu_models) {
    const bool is_known = is_data_centre_gpu(model).has_value();
    if (is_known) require_supported_gpu(model);
    has_unknown_model |= !is_known;
  }
  // `probe` has seen such a model, so its number is real even if it is new to us.
  for (const Gpu gpu : has_unknown_model ? std::vector<Gpu>() : gpus)
    require_supported_gpu(gpu.str());
  if (const std::string gpu = gpu_with_arm_cpu(gpus, gpu_models);
      !gpu.empty() && arch == Arch::x86_64) {
    throw Error("{} nodes have an Arm CPU, and the target is x86-64", gpu)
        .hint("write `--arch aarch64`; for x86-64 nodes, name the GPU as `sm_NN`");
  }
  if (!cpu.empty() && implied_arch() == Arch::aarch64) {
    throw Error("the CPU level `{}` is not for aarch64", cpu).hint("remove `cpu` from the target");
  }
  if (driver) require_driver_version(*driver);
  if (glibc && (glibc->part(0) != 2 || glibc->release().size() < 2)) {
    throw Error("`{}` is not a version of glibc", glibc->str())
        .hint("give what `ldd --version` shows, such as 2.28");
  }
}

void Target::override_with(const Target& stated) {
  if (const auto wanted = stated.implied_arch()) {
    if (wanted != Arch::x86_64) cpu.clear();
    if (stated.arch || arch) arch = wanted;
  }
  if (!stated.gpus.empty()) {
    gpus = stated.gpus;
    gpu_models = stated.gpu_models;
  }
  if (stated.driver) driver = stated.driver;
  if (stated.glibc) glibc = stated.glibc;
  if (!stated.cpu.empty()) cpu = stated.cpu;
}

void Target::merge(const Target& other) {
  const auto ours = implied_arch(), theirs = other.implied_arch();
  if (ours && theirs && ours != theirs) {
    throw Error("one environment cannot serve both {} and {} nodes", *ours, *theirs)
        .hint("give each kind an environment of its own, with `--env NAME`");
  }
  if (other.arch) arch = other.arch;
  for (const Gpu gpu : other.gpus) insert_sorted(gpus, gpu);
  for (const std::string& model : other.gpu_models) insert_sorted(gpu_models, model);
  keep_older(driver, other.driver);
  keep_older(glibc, other.glibc);
  if (!other.cpu.empty() && (cpu.empty() || other.cpu < cpu)) cpu = other.cpu;
}

std::string describe(const Target& target) {
  Strings parts = to_strings(target.gpus);
  if (target.arch == Arch::aarch64) parts.emplace(parts.begin(), names_of(Arch::aarch64).name);
  if (target.driver) parts.push_back("driver " + target.driver->str());
  if (target.glibc) parts.push_back("glibc " + target.glibc->str());
  return parts.empty() ? "any node" : fmt::to_string(fmt::join(parts, ", "));
}

std::optional<Arch> read_arch(const Toml& table) {
  const Toml* value = table.find("arch");
  if (value == nullptr) return std::nullopt;
  const std::string& name = value->text();
  return with_context(value->place(), [&] { return parse_arch(name); });
}

Target read_target(const Toml& table) {
  table.allow_only({"format", "arch", "gpus", "gpu-models", "driver", "glibc", "cpu"});
  table.require_format(kTargetFormat);
  Target target{.arch = read_arch(table),
                .driver = table.optional<Version>("driver"),
                .glibc = table.optional<Version>("glibc"),
                .cpu = lower(table.text("cpu"))};
  for (const Toml& gpu : table.items("gpus")) {
    const std::string& names = gpu.text();
    with_context(gpu.place(), [&] { target.add_gpus(names); });
  }
  for (const std::string& model : table.strings("gpu-models"))
    insert_sorted(target.gpu_models, model);
  if (!contains(Strings{"", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}, target.cpu)) {
    throw table.at("cpu")
        .error(fmt::format("`{}` is not a CPU level", target.cpu))
        .hint("write x86-64, x86-64-v2, x86-64-v3 or x86-64-v4");
  }
  return target;
}

void write_target(TomlWriter& out, const Target& target) {
  if (target.arch) out.text("arch", names_of(*target.arch).name);
  out.strings("gpus", to_strings(target.gpus)).strings("gpu-models", target.gpu_models);
  if (target.driver) out.text("driver", target.driver->str());
  if (target.glibc) out.text("glibc", target.glibc->str());
  out.text("cpu", target.cpu);
}

Target read_target_file(const Path& path) {
  const Toml file = Toml::read(path);
  if (file.find("node") == nullptr) return read_target(file);
  file.allow_only({"node"});
  Target target;
  for (const Toml& node : file.items("node")) target.merge(read_target(node));
  return target;
}

std::string format_target_file(const Target& target) {
  TomlWriter out;
  write_target(out.array_table("node").number("format", kTargetFormat), target);
  return out.str();
}

}  // namespace envctl
