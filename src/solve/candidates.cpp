#include "solve/candidates.hpp"

#include "solve/platform.hpp"

namespace envctl::solve {

Candidates::Candidates(const Manifest& manifest, const Goal& goal)
    : manifest_(manifest), goal_(goal) {
  for (const Record& record : goal.extra) add(record);
  const std::vector<const Record*> all = satisfying({.name = std::string(kPython)});
  for (const Record* python : all) {
    const auto allows = [&](const Requirement& each) {
      return each.name != kPython || !each.marker.empty() || python->satisfies(each);
    };
    if (std::ranges::all_of(goal.packages, allows) &&
        std::ranges::all_of(goal.needs, allows, &Dependency::requirement) &&
        std::ranges::all_of(goal.constraints, allows, &Dependency::requirement)) {
      pythons_.push_back(python);
    }
  }
  if (pythons_.empty()) pythons_ = all;
}

void Candidates::add(const Record& record) {
  own_[record.key()].push_back(&record);
  for (const Capability& each : record.provides) {
    if (each.name != record.key()) own_[each.name].push_back(&record);
  }
  for (const std::string& name : record.replaces) own_[name].push_back(&record);
}

bool Candidates::is_on_offer(const Record& record) const {
  if (record.source() == Source::conda_forge && !goal_.use_conda) return false;
  if (!record.on_request) return true;
  const auto names = [&](const Requirement& each) { return record.satisfies(each); };
  return std::ranges::any_of(goal_.packages, names) ||
         (goal_.profile != nullptr &&
          std::ranges::any_of(goal_.profile->depends, names, &Dependency::requirement));
}

std::vector<const Record*> Candidates::satisfying(const Requirement& wanted) {
  const bool is_ordinary = !wanted.is_conda() && !manifest_.guards(wanted.name) &&
                           !goal_.is_cpu_only() && wanted.name != kGlibc && wanted.name != kDriver;
  const auto may_do = [&](const Strings& names, const Version& version) {
    const auto& only = goal_.only_release;
    if (only && contains(names, only->name) && version != only->version) return false;
    // With PyPI's torch, conda-forge's NumPy is a second choice that the first try does without.
    if (only && is_ordinary && names.front().starts_with(kCondaPrefix)) return false;
    return names.front() != wanted.name || wanted.versions.contains(version);
  };
  const std::vector<const Record*>& own = own_[wanted.name];
  std::vector<const Record*> records = own;
  for (const Record* record : manifest_.offering(wanted.name, may_do)) {
    const auto hides_it = [&](const Record* each) { return same_identity(*each, *record); };
    const Version* version =
        goal_.only_release ? record->version_as(goal_.only_release->name) : nullptr;
    if (version != nullptr && *version != goal_.only_release->version) continue;
    if (std::ranges::none_of(own, hides_it) && !(goal_.is_hidden && goal_.is_hidden(*record)))
      records.push_back(record);
  }
  std::erase_if(
      records, [&](const Record* each) { return !each->satisfies(wanted) || !is_on_offer(*each); });
  return records;
}

const Dependency* Candidates::obstacle_to(const Record& record) {
  const bool cpu_only = goal_.is_cpu_only();
  for (const Dependency& each : record.depends) {
    const Requirement& wanted = each.requirement;
    if (!wanted.marker.empty()) continue;
    if (wanted.name == kCpuOnly && !cpu_only && satisfying(wanted).empty()) return &each;
    const auto meets_it = [&](const Record* python) { return python->satisfies(wanted); };
    const bool is_python = wanted.name == kPython || wanted.name == kCondaPython;
    if (is_python && std::ranges::none_of(pythons_, meets_it)) return &each;
  }
  for (const Dependency& each : record.constrains) {
    const Requirement& limit = each.requirement;
    if (limit.name != kCpuOnly || !cpu_only) continue;
    const auto breaks_it = [&](const Capability& given) {
      return given.name == limit.name && !limit.versions.contains(given.version);
    };
    if (std::ranges::any_of(goal_.profile->provides, breaks_it)) return &each;
  }
  return nullptr;
}

}  // namespace envctl::solve
