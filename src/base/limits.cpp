#include "base/limits.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <limits>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/variables.hpp"

namespace envctl {
namespace {

constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();
// A compiler job is up to five processes, and the user's own shells need room too.
constexpr uint64_t kProcessesPerJob = 16;

uint64_t number_at(const Path& path, size_t index = 0) {
  const std::string text = read_if_readable(path);
  const auto words = split_words(text);
  return index < words.size() ? parse_number(words[index]).value_or(kUnlimited) : kUnlimited;
}

// This process's cgroup folders and their ancestors, in either version of the hierarchy.
std::vector<Path> cgroup_folders(std::string_view controller) {
  std::vector<Path> folders;
  const std::string memberships = read_if_readable("/proc/self/cgroup");
  for (const std::string_view line : split_lines(memberships)) {
    const auto [controllers, group] = split_once(split_once(line, ":").second, ":");
    if (!controllers.empty() && !contains(split(controllers, ','), controller)) continue;
    folders.push_back(Path("/sys/fs/cgroup") / std::string(controllers));
    for (const std::string_view part : split(group, '/')) {
      if (!part.empty()) folders.push_back(folders.back() / std::string(part));
    }
  }
  return folders;
}

uint64_t soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : kUnlimited;
}

uint64_t cpus_of_quota(uint64_t quota, uint64_t period) {
  if (quota == kUnlimited || period == kUnlimited || period == 0) return kUnlimited;
  return (quota + period - 1) / period;
}

uint64_t count_cpus() {
  if (const auto jobs = parse_number(variable("ENVCTL_JOBS").value_or(""))) return *jobs;
  cpu_set_t allowed;
  uint64_t cpus = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const Path& folder : cgroup_folders("cpu")) {
    cpus = std::min({cpus,
                     cpus_of_quota(number_at(folder / "cpu.max"), number_at(folder / "cpu.max", 1)),
                     cpus_of_quota(number_at(folder / "cpu.cfs_quota_us"),
                                   number_at(folder / "cpu.cfs_period_us"))});
  }
  for (const Path& folder : cgroup_folders("pids")) {
    cpus = std::min(cpus, number_at(folder / "pids.max") / kProcessesPerJob);
  }
  return std::min(cpus, soft_limit(RLIMIT_NPROC) / kProcessesPerJob);
}

}  // namespace

unsigned usable_cpus() {
  static const auto cpus = static_cast<unsigned>(std::clamp<uint64_t>(count_cpus(), 1, 1024));
  return cpus;
}

uint64_t usable_memory() {
  uint64_t bytes = soft_limit(RLIMIT_AS);
  const std::string report = read_if_readable("/proc/meminfo");
  const auto available = split_words(split_once(report, "MemAvailable:").second);
  if (!available.empty()) bytes = std::min(bytes, parse_number(available[0]).value_or(0) << 10);
  for (const Path& folder : cgroup_folders("memory")) {
    bytes = std::min(
        {bytes, number_at(folder / "memory.max"), number_at(folder / "memory.limit_in_bytes")});
  }
  return bytes;
}

unsigned usable_jobs(uint64_t bytes_each) {
  return std::clamp<uint64_t>(usable_memory() / bytes_each, 1, usable_cpus());
}

}  // namespace envctl
