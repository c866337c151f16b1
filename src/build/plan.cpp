#include "build/plan.hpp"

#include "base/hash.hpp"
#include "base/limits.hpp"
#include "build/inputs.hpp"
#include "build/prebuilt.hpp"
#include "build/source.hpp"

namespace envctl::build {

// An editable build names its folder and leaves its extensions there, so it serves only while they
// are as it left them.
std::string result_key(const Lock& lock, const Record& record, const fetch::Options& options) {
  std::string key = build_key(lock, record);
  if (!record.is_editable()) return key;
  const Path folder = local_path(record, options);
  std::string state = folder.native();
  for (const Path& each : extensions_in(folder)) state += each.native() + sha256_file(each);
  return key + "-" + sha256(state).substr(0, 16);
}

std::string build_archive_name(const std::string& key) {
  return fmt::format("builds/{}.tar.zst", key);
}

std::optional<uint64_t> estimate_seconds(const Lock& lock, const Record& record) {
  const auto [files, minutes] = record.recipe->cost;
  if (files == 0) return compiles_with(lock, record, "gcc") ? std::nullopt : std::optional(0);
  std::set<int> generations;
  for (const Gpu gpu : lock.target.gpus) generations.insert(gpu.major_version());
  const uint64_t passes = compiles_with(lock, record, "nvcc") ? generations.size() : 1;
  const uint64_t jobs = usable_jobs(job_memory_of(*record.recipe) << 30);
  return 60 * minutes * std::max<uint64_t>(passes, 1) / std::min(jobs, files);
}

std::vector<PlannedBuild> plan_builds(const Lock& lock, const store::Store& store,
                                      const fetch::Options& options) {
  std::vector<PlannedBuild> builds;
  for (const Record* record : build_order(lock)) {
    const std::string key = result_key(lock, *record, options);
    const bool is_mirrored =
        !options.mirror.empty() && is_file(Path(options.mirror) / build_archive_name(key));
    if (record->prebuilt || is_mirrored || store.has(key)) continue;
    builds.push_back(
        {record, estimate_seconds(lock, *record),
         may_download_prebuilt(options) && !prebuilt_candidates(lock, *record).empty()});
  }
  return builds;
}

}  // namespace envctl::build
