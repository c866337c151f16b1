#include "spec/cuda.hpp"

#include <map>
#include <set>
#include <vector>

#include "base/files.hpp"
#include "base/toml.hpp"
#include "spec/builtin.hpp"

namespace envctl {
namespace {

struct GpuModel {
  std::string name;
  Gpu gpu;
  bool data_centre;
  bool arm = false;
};

struct Architecture {
  Version since;
  Version least_cuda;
};

struct CudaTable {
  std::vector<CudaRelease> releases;
  std::map<Gpu, Architecture> architectures;
  std::vector<GpuModel> models;
  std::set<Path> site_files;

  void add(const Toml& file) {
    file.allow_only({"format", "release", "gpu", "gpu-switches"});
    for (const Toml& row : file.items("release")) add_release(row);
    std::ranges::sort(releases, {}, &CudaRelease::version);
    for (const Toml& row : file.items("gpu")) add_gpu(row);
  }

  void add_release(const Toml& row) {
    row.allow_only({"version", "driver", "least-driver", "ptx", "gcc", "oldest"});
    const auto version = row.at("version").as<Version>();
    std::erase_if(releases, [&](const CudaRelease& each) { return each.version == version; });
    releases.push_back({version, row.at("driver").as<Version>(),
                        row.at("least-driver").as<Version>(), row.at("ptx").as<Version>(),
                        static_cast<int>(row.at("gcc").number()),
                        Gpu{static_cast<int>(row.at("oldest").number())}});
  }

  void add_gpu(const Toml& row) {
    row.allow_only({"sm", "since", "least-cuda", "data-centre", "arm", "others"});
    const Gpu gpu{static_cast<int>(row.at("sm").number())};
    Architecture& known = architectures[gpu];
    known.since = row.optional<Version>("since").value_or(known.since);
    known.least_cuda = row.optional<Version>("least-cuda").value_or(known.least_cuda);
    for (const std::string_view kind : {"data-centre", "arm", "others"}) {
      for (const std::string& name : row.strings(kind)) {
        std::erase_if(models, [&](const GpuModel& each) { return each.name == name; });
        models.push_back({name, gpu, kind != "others", kind == "arm"});
      }
    }
  }
};

CudaTable& cuda_table() {
  static CudaTable table = [] {
    CudaTable builtin;
    builtin.add(builtin_table("cuda.toml"));
    return builtin;
  }();
  return table;
}

// Padded with spaces, so that a search for "A10" does not find "A100".
std::string as_words(std::string_view name) {
  return fmt::format(" {} ", replace_all(replace_all(lower(name), "-", " "), "_", " "));
}

const GpuModel* find_model(std::string_view name) {
  const std::string words = as_words(name);
  const GpuModel* best = nullptr;
  for (const GpuModel& model : cuda_table().models) {
    const std::string wanted = as_words(model.name);
    const bool named =
        contains(words, wanted) || replace_all(words, " ", "") == replace_all(wanted, " ", "");
    if (named && (best == nullptr || model.name.size() > best->name.size())) best = &model;
  }
  return best;
}

std::optional<Gpu> parse_capability(std::string_view text) {
  for (const std::string_view prefix : {"sm_", "sm-", "sm", "compute_"}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  if (text.ends_with('a') || text.ends_with('f')) text.remove_suffix(1);
  const bool dotted = text.size() > 2 && text[text.size() - 2] == '.';
  const auto number = parse_number(dotted ? replace_all(text, ".", "") : text);
  if (!number || *number < 10 || *number > 299) return std::nullopt;
  return Gpu{static_cast<int>(*number)};
}

// "H100", "mi300x", "4090": the heart of some GPU's name. "80GB", "SXM4" and "HBM3" are not.
bool looks_like_gpu(std::string_view word) {
  const size_t first = word.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const size_t end = std::min(word.find_first_not_of("0123456789", first), word.size());
  return first <= 3 && end - first >= (first == 0 ? 4 : 2) && word.size() - end <= 1;
}

bool is_one_whole_gpu(std::string_view word) {
  const GpuModel* model = find_model(word);
  return parse_capability(lower(word)) || (model != nullptr && !contains(model->name, " "));
}

// A full name such as "NVIDIA A100-SXM4-80GB" has other words, but no second GPU.
void require_one_gpu(std::string_view name) {
  const GpuModel* model = find_model(name);
  if (model == nullptr) return;
  const std::string words = as_words(name);
  const auto [before, after] = split_once(words, as_words(model->name));
  if (before.size() == words.size()) return;
  const std::string rest = fmt::format("{} {}", before, after);
  // Board numbers, as in "A100-PG509-200", follow a hyphen.
  const auto is_second = [&](std::string_view word) {
    return word == "sm" ||
           (looks_like_gpu(word) && !contains(lower(name), fmt::format("-{}", word))) ||
           (contains(word, ".") && parse_capability(word));
  };
  if (find_model(rest) == nullptr && std::ranges::none_of(split_words(rest), is_second)) return;
  throw Error("`{}` seems to name more than one GPU", name).hint("put commas between them");
}

}  // namespace

Strings split_gpu_list(std::string_view list) {
  Strings names;
  const std::string text =
      replace_all(replace_all(replace_all(list, "+PTX", ""), ";", ","), "/", ",");
  for (const std::string_view part : split(text, ',')) {
    const auto words = split_words(part);
    if (words.size() > 1 && std::ranges::all_of(words, is_one_whole_gpu)) {
      names.insert(names.end(), words.begin(), words.end());
    } else {
      names.emplace_back(trim(part));
    }
  }
  return names;
}

void require_supported_gpu(std::string_view name) {
  require_one_gpu(name);
  const Gpu gpu = Gpu::parse(name);
  const std::string dotted = fmt::format("{}.{}", gpu.major_version(), gpu.minor_version());
  const std::string for_cuda =
      find_cuda_release(Version::parse(dotted)) != nullptr
          ? fmt::format("for CUDA {0}, ask for `cuda=={0}.*`. For the GPU, ", dotted)
          : "";
  if (!cuda_table().architectures.contains(gpu)) {
    Strings known;
    for (const auto& [each, facts] : cuda_table().architectures) known.push_back(each.str());
    throw Error("no GPU has the compute capability `{}`", name)
        .hint(
            "{}choose among {}; `envctl probe` on the node prints it. A manifest's `cuda.toml` can "
            "add a newer GPU",
            for_cuda, fmt::join(known, ", "));
  }
  // A CUDA release typed here by mistake must not change the architecture.
  if (name == dotted && !for_cuda.empty() && !gpu_with_arm_cpu({gpu}, {}).empty()) {
    throw Error("`{}` is both a CUDA release and the compute capability of an Arm machine", name)
        .hint("{}write `{}`", for_cuda, gpu.str());
  }
}

std::string gpu_with_arm_cpu(const std::vector<Gpu>& gpus, const Strings& models) {
  for (const std::string& name : models) {
    const GpuModel* model = find_model(name);
    if (model != nullptr && model->arm) return model->name;
  }
  for (const Gpu gpu : gpus) {
    std::set<bool> is_arm;
    for (const GpuModel& each : cuda_table().models) {
      if (each.gpu == gpu) is_arm.insert(each.arm);
    }
    if (is_arm == std::set{true}) return gpu.str();
  }
  return "";
}

void require_driver_version(const Version& driver) {
  const bool is_plain = driver.str().find_first_not_of("0123456789.") == std::string::npos;
  if (is_plain && driver.part(0) >= 300 && driver.part(0) < 1000) return;
  // CUDA's API and torch's messages give 12.2 as 12020.
  const uint64_t packed = driver.part(0);
  const Version cuda =
      packed < 1000 ? driver
                    : Version::parse(fmt::format("{}.{}", packed / 1000, packed % 1000 / 10));
  const CudaRelease* release = find_cuda_release(cuda);
  throw Error("`{}` is not the version of an NVIDIA driver", driver.str())
      .hint("{}give what `nvidia-smi` shows as \"Driver Version\", such as 535.104.05",
            release != nullptr ? fmt::format("it looks like CUDA {}, which came with driver {}; ",
                                             release->version.str(), release->driver.str())
                               : "");
}

Gpu Gpu::parse(std::string_view text) {
  if (const auto gpu = parse_capability(lower(trim(text)))) return *gpu;
  if (const GpuModel* model = find_model(trim(text))) return model->gpu;
  Strings names;
  for (const GpuModel& model : cuda_table().models) names.push_back(model.name);
  const auto near = closest(text, names);
  throw Error("`{}` is not a GPU that envctl knows", text)
      .hint("{}give its compute capability, such as sm_89; `envctl probe` on the node prints it",
            near ? fmt::format("did you mean `{}`? Or ", *near) : "");
}

std::string Gpu::str() const {
  return fmt::format("sm_{}", sm);
}

GpuCode GpuCode::parse(std::string_view text) {
  const auto gpu = parse_capability(text);
  if (!gpu) throw Error("`{}` is not a GPU code target", text).hint("write sm_80 or compute_90");
  const Scope scope = text.ends_with('a')   ? Scope::exact
                      : text.ends_with('f') ? Scope::family
                                            : Scope::plain;
  return {text.starts_with("compute_"), *gpu, scope};
}

bool GpuCode::runs_on(Gpu target) const {
  if (scope == Scope::exact) return target == gpu;
  if (ptx && scope == Scope::plain) return target >= gpu;
  return target >= gpu && target.major_version() == gpu.major_version();
}

std::string GpuCode::str() const {
  return fmt::format("{}_{}{}", ptx ? "compute" : "sm", gpu.sm,
                     scope == Scope::exact    ? "a"
                     : scope == Scope::family ? "f"
                                              : "");
}

bool CudaRelease::supports(Gpu gpu) const {
  const auto& known = cuda_table().architectures;
  const auto own = known.find(gpu);
  if (gpu < oldest || (own != known.end() && version < own->second.least_cuda)) return false;
  return std::ranges::any_of(known, [&](const auto& each) {
    return GpuCode{.gpu = each.first}.runs_on(gpu) && each.second.since <= version;
  });
}

void extend_cuda_table(const Path& manifest) {
  const Path file = absolute_path(manifest / "cuda.toml");
  if (!is_file(file) || cuda_table().site_files.contains(file)) return;
  cuda_table().add(Toml::read(file));
  cuda_table().site_files.insert(file);
}

std::span<const CudaRelease> cuda_releases() {
  return cuda_table().releases;
}

const CudaRelease* find_cuda_release(const Version& version) {
  for (const CudaRelease& release : cuda_releases()) {
    if (release.version.shares_release(version, 2)) return &release;
  }
  return nullptr;
}

const CudaRelease* first_release_for(Gpu gpu) {
  const auto known = cuda_table().architectures.find(gpu);
  if (known == cuda_table().architectures.end()) return nullptr;
  const auto releases = cuda_releases();
  const auto first =
      std::ranges::lower_bound(releases, known->second.since, {}, &CudaRelease::version);
  return first != releases.end() ? &*first : nullptr;
}

std::optional<bool> is_data_centre_gpu(std::string_view model) {
  const GpuModel* found = find_model(model);
  return found != nullptr ? std::optional(found->data_centre) : std::nullopt;
}

std::optional<Version> cuda_named_in(std::string_view text) {
  for (size_t at = text.find("cu"); at != std::string_view::npos; at = text.find("cu", at + 1)) {
    if (at > 0 && std::isalpha(static_cast<unsigned char>(text[at - 1])) != 0) continue;
    std::string_view rest = text.substr(at + 2);
    if (rest.starts_with("da")) rest.remove_prefix(2);
    std::string digits(rest.substr(0, rest.find_first_not_of("0123456789")));
    if (digits.size() == 3 && digits[0] == '1') return Version::parse(digits.insert(2, "."));
    if (digits.size() == 2 && digits[0] == '1') return Version::parse(digits);
  }
  return std::nullopt;
}

}  // namespace envctl
