#include "solve/solve.hpp"

#include "solve/attempt.hpp"
#include "solve/explain.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::solve {

std::string identity_of(const Record& record) {
  return fmt::format("{} {} {} {}", source_name(record.source), record.label(), record.build,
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
  if (!solution) throw conflict_error(manifest, goal);
  return with_optional_packages(manifest, goal, *std::move(solution));
}

Solution with_optional_packages(const Manifest& manifest, const Goal& goal, Solution solution) {
  if (goal.profile == nullptr) return solution;

  Strings notices;
  if (!goal.profile->notice.empty()) notices.push_back(goal.profile->notice);
  Profile granted = *goal.profile;
  Goal wider = goal;
  wider.profile = &granted;
  for (const auto& [wanted, otherwise] : goal.profile->optional) {
    granted.depends.push_back({wanted, ""});
    auto better = attempt(manifest, wider);
    if (better && better->unresolved.size() <= solution.unresolved.size()) {
      solution = *std::move(better);
      continue;
    }
    const Strings reasons = better
                                ? Strings{"the manifest lacks " + better->unresolved.back().str()}
                                : explain(make_problem(manifest, wider)).lines;
    notices.push_back(fmt::format("Leaving out {}, because\n  {}\n{}", wanted.name,
                                  fmt::join(reasons, "\n  "), otherwise));
    granted.depends.pop_back();
  }
  solution.notices = std::move(notices);
  return solution;
}

}  // namespace envctl::solve
