#include "resolve/build_only.hpp"

#include "solve/platform.hpp"

namespace envctl::resolve {

void mark_build_only(Lock& lock, const solve::Goal& goal, const Manifest& manifest) {
  Strings for_builds;
  for (const Record& record : lock.packages) {
    for (const std::string& spec : record.recipe ? record.recipe->requirements : Strings()) {
      for_builds.push_back(Requirement::parse(spec).name);
    }
  }
  if (for_builds.empty()) return;
  const std::vector<const Record*> candidates = lock.closure_of(std::move(for_builds));
  Strings roots{std::string(solve::kPython)};
  for (const Requirement& each : goal.packages) roots.push_back(each.name);
  for (const Dependency& each : goal.needs) roots.push_back(each.requirement.name);
  for (const Wish& each : manifest.wishes_of(goal.profile, goal.packages))
    roots.push_back(each.requirement.name);
  if (goal.profile != nullptr) {
    for (const auto& each : goal.profile->depends) roots.push_back(each.requirement.name);
  }
  for (const Record& record : lock.packages) {
    if (!contains(candidates, &record)) roots.push_back(record.key());
  }
  const std::vector<const Record*> running = lock.closure_of(std::move(roots));
  for (Record& record : lock.packages) {
    record.build_only = record.source() != Source::base && !contains(running, &record);
  }
}

}  // namespace envctl::resolve
