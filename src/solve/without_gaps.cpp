// The way that every built-in profile is solved. Its time should not grow with the manifest, so it
// first tries the newest torch that the target might run, and reads only what that one needs.
#include "solve/attempt.hpp"
#include "solve/platform.hpp"

namespace envctl::solve {
namespace {

bool may_run(const Record& record, const Goal& goal, const std::string& python) {
  const auto cuda = std::ranges::find(record.depends, kCuda,
                                      [](const Dependency& each) { return each.requirement.name; });
  if (!fits_python(record, Version::parse(python + ".99")) ||
      (cuda == record.depends.end()) != goal.is_cpu_only())
    return false;
  if (cuda == record.depends.end()) return true;
  return gpu_objection(record, goal.target).empty() &&
         std::ranges::any_of(cuda_releases(), [&](const CudaRelease& each) {
           return cuda->requirement.versions.contains(each.version) &&
                  (!goal.target.driver || each.least_driver <= *goal.target.driver);
         });
}

std::optional<Capability> likeliest_release(const Manifest& manifest, const Goal& goal,
                                            const std::string& python) {
  if (python.empty() || !goal.preferred.empty()) return std::nullopt;
  const std::string name(kTorch);
  const auto named = std::ranges::find(goal.packages, name, &Requirement::name);
  const bool is_in_profile = goal.profile != nullptr &&
                             contains(goal.profile->depends, name,
                                      [](const Dependency& each) { return each.requirement.name; });
  if (named == goal.packages.end() && !is_in_profile) return std::nullopt;
  // With a package that brings its own driver, the target's says nothing.
  for (const Record* record : manifest.offering(kDriver)) {
    const auto names_it = [&](const Requirement& each) { return record->satisfies(each); };
    if (std::ranges::any_of(goal.packages, names_it) ||
        (goal.profile != nullptr &&
         std::ranges::any_of(goal.profile->depends, names_it, &Dependency::requirement))) {
      return std::nullopt;
    }
  }
  std::set<Version, std::greater<>> versions;
  const auto collect = [&](const Strings& /*names*/, const Version& version) {
    versions.insert(version);
    return false;
  };
  for (const Record* record : manifest.offering(name, collect)) versions.insert(record->version);
  for (const Version& version : versions) {
    if (named != goal.packages.end() && !named->versions.contains(version)) continue;
    const auto records = manifest.offering(
        name, [&](const Strings& /*names*/, const Version& each) { return each == version; });
    const auto will_do = [&](const Record* each) {
      return each->version == version && may_run(*each, goal, python);
    };
    if (std::ranges::any_of(records, will_do)) return Capability{name, version};
  }
  return std::nullopt;
}

std::optional<Solution> whole_solution(const Manifest& manifest, const Goal& goal) {
  auto solution = attempt(manifest, goal);
  return solution && solution->unresolved.empty() ? solution : std::nullopt;
}

}  // namespace

std::optional<Solution> solve_without_gaps(const Manifest& manifest, const Goal& goal,
                                           const Strings& pythons) {
  std::optional<Solution> best;
  for (const std::string& python : pythons) {
    if (best && !best->lock.version_of(kTorch)) break;
    Goal narrow = for_python(goal, python);
    narrow.only_release = likeliest_release(manifest, goal, python);
    if (best &&
        (!narrow.only_release || narrow.only_release->version <= *best->lock.version_of(kTorch)))
      continue;
    auto solution = whole_solution(manifest, narrow);
    if (!solution && !best && std::exchange(narrow.only_release, std::nullopt))
      solution = whole_solution(manifest, narrow);
    if (!solution || (best && solution->lock.version_of(kTorch) <= best->lock.version_of(kTorch)))
      continue;
    best = std::move(solution);
    if (python == pythons.front()) break;
  }
  return best;
}

}  // namespace envctl::solve
