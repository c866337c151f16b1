#include "solve/solve.hpp"

#include "solve/attempt.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::solve {

std::string identity_of(const Record& record) {
  return fmt::format("{} {} {} {}", source_name(record.source()), record.label(), record.build,
                     record.file);
}

bool Goal::is_cpu_only() const {
  return profile != nullptr && contains(profile->provides, kCpuOnly, &Capability::name);
}

bool fits_python(const Record& record, const Version& python) {
  return std::ranges::all_of(record.depends, [&](const Dependency& each) {
    const Requirement& wanted = each.requirement;
    return (wanted.name != kPython && wanted.name != kCondaPython) || !wanted.marker.empty() ||
           wanted.versions.contains(python);
  });
}

Goal for_python(Goal goal, const std::string& series) {
  if (series.empty()) return goal;
  goal.needs.push_back({Requirement::parse(fmt::format("{}=={}.*", kPython, series)),
                        "that Python was tried first"});
  return goal;
}

Solution solve(const Manifest& manifest, const Goal& goal) {
  if (auto whole = solve_without_gaps(manifest, goal, manifest.names.pythons))
    return *std::move(whole);
  std::optional<Solution> solution = attempt(manifest, goal);
  if (!solution) throw conflict_of(manifest, goal).refusal;
  return *std::move(solution);
}

}  // namespace envctl::solve
