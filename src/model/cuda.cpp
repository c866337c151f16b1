#include "model/cuda.hpp"

#include <vector>

#include "model/builtin.hpp"

namespace envctl {
namespace {

struct GpuModel {
  std::string name;
  Gpu gpu;
  bool data_centre;
};

struct CudaTable {
  std::vector<CudaRelease> releases;
  std::vector<GpuModel> models;
};

CudaTable read_table() {
  const Toml file = builtin_table("cuda.toml");
  const auto small = [](const Toml& row, const char* key) { return int(row.at(key).number()); };
  CudaTable table;
  for (const Toml& row : file.items("release")) {
    table.releases.push_back({row.at("version").as<Version>(),
                              row.at("driver").as<Version>(),
                              row.at("least-driver").as<Version>(),
                              row.at("ptx").as<Version>(),
                              small(row, "gcc"),
                              {small(row, "oldest")},
                              {small(row, "newest")}});
  }
  for (const Toml& row : file.items("gpu")) {
    const Gpu gpu{small(row, "sm")};
    for (const std::string& name : row.strings("data-centre"))
      table.models.push_back({name, gpu, true});
    for (const std::string& name : row.strings("others"))
      table.models.push_back({name, gpu, false});
  }
  return table;
}

const CudaTable& cuda_table() {
  static const CudaTable table = read_table();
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

}  // namespace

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
  return gpu >= oldest && gpu.major_version() <= newest.major_version();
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

std::optional<Version> first_driver_for(Gpu gpu) {
  for (const CudaRelease& release : cuda_releases()) {
    if (release.newest >= gpu) return release.driver;
  }
  return std::nullopt;
}

std::optional<bool> is_data_centre_gpu(std::string_view model) {
  const GpuModel* found = find_model(model);
  return found != nullptr ? std::optional(found->data_centre) : std::nullopt;
}

}  // namespace envctl
