#include "solve/platform.hpp"

namespace envctl::solve {
namespace {

Record group(std::string_view name, const Version& version) {
  return {.name = std::string(name), .version = version, .origin = Bundle()};
}

// With no model named, the architecture may well be a data-centre card's, and the user asked.
bool may_be_data_centre(const Target& target) {
  return std::ranges::all_of(target.gpu_models, [](const std::string& model) {
    return is_data_centre_gpu(model).value_or(true);
  });
}

}  // namespace

bool is_target_fact(std::string_view name) {
  return name == kGpu || name == kDriver || name == kGlibc || name == kDataCentreGpu;
}

std::vector<Record> target_records(const Target& target) {
  std::vector<Record> records;
  if (!target.gpus.empty()) {
    const Gpu oldest = target.gpus.front();
    const auto capability =
        Version::parse(fmt::format("{}.{}", oldest.major_version(), oldest.minor_version()));
    records.push_back(group(kGpu, capability));
    if (may_be_data_centre(target)) records.push_back(group(kDataCentreGpu, capability));
  }
  if (target.driver) records.push_back(group(kDriver, *target.driver));
  if (target.glibc) records.push_back(group(kGlibc, *target.glibc));
  return records;
}

std::vector<Record> cuda_records(bool need_gpu) {
  std::vector<Record> records;
  for (const CudaRelease& release : cuda_releases()) {
    Record& record = records.emplace_back(group(kCuda, release.version));
    if (need_gpu) record.depends.push_back({Requirement::parse(kGpu), ""});
    record.depends.push_back(
        {Requirement::parse(fmt::format("{}>={}", kDriver, release.least_driver.str())), ""});
  }
  return records;
}

std::string gpu_objection(const Record& record, const Target& target) {
  const CudaRelease* release = record.name == kCuda ? find_cuda_release(record.version) : nullptr;
  for (const Gpu gpu : target.gpus) {
    if (release != nullptr && !release->supports(gpu)) return "cannot run on " + gpu.str();
    const CudaRelease* first =
        release != nullptr && target.driver ? first_release_for(gpu) : nullptr;
    if (first != nullptr && target.driver->part(0) < first->driver.part(0)) {
      return fmt::format("cannot run on {} with driver {}: that GPU came with driver {}", gpu.str(),
                         target.driver->str(), first->driver.str());
    }
    const auto runs = [&](const GpuCode& code) { return code.runs_on(gpu); };
    if (!record.gpu_code.empty() && std::ranges::none_of(record.gpu_code, runs)) {
      return fmt::format("cannot run on {}: the kernels are for {}", gpu.str(),
                         fmt::join(to_strings(record.gpu_code), ", "));
    }
  }
  return "";
}

}  // namespace envctl::solve
