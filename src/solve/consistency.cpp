#include "solve/consistency.hpp"

#include <unordered_map>

#include "solve/platform.hpp"
#include "spec/marker.hpp"

namespace envctl::solve {
namespace {

class LockIndex {
 public:
  LockIndex(const Lock& lock, const std::function<bool(const std::string&)>& profile_provides)
      : profile_provides_(profile_provides) {
    for (const Record& record : lock.packages) {
      by_name_[record.key()].push_back(&record);
      for (const std::string& name : record.replaces) by_name_[name].push_back(&record);
      for (const Capability& each : record.provides) {
        if (each.name != record.key()) by_name_[each.name].push_back(&record);
      }
    }
  }

  std::span<const Record* const> answering_to(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : std::span<const Record* const>();
  }

  // The end of a sentence that starts "X needs"; empty if the need is met.
  std::string unmet(const Requirement& wanted, bool at_run_time) const {
    if (is_target_fact(wanted.name)) return "";
    const auto records = answering_to(wanted.name);
    for (const Record* record : records) {
      if (record->satisfies(wanted) && !(at_run_time && record->build_only)) return "";
    }
    if (records.empty() && (wanted.name == kCpuOnly || profile_provides_(wanted.name))) return "";
    return fmt::format("`{}`, and the lock has {}", wanted.str(),
                       records.empty()          ? "none"
                       : records[0]->build_only ? records[0]->label() + " only for builds"
                                                : records[0]->label());
  }

 private:
  const std::function<bool(const std::string&)>& profile_provides_;
  std::unordered_map<std::string, std::vector<const Record*>> by_name_;
};

// A locked record keeps only the dependencies that apply, so their markers are not asked again.
std::string fault_of_record(const Record& record, const LockIndex& index) {
  for (const Record* other : index.answering_to(record.key())) {
    if (other != &record && other->key() == record.key()) {
      return fmt::format("it has both {} and {}", record.label(), other->label());
    }
  }
  for (const Dependency& each : record.depends) {
    const bool at_run_time = !record.build_only && record.source() != Source::base;
    const std::string need = index.unmet(each.requirement, at_run_time);
    if (!need.empty()) return fmt::format("{} needs {}", record.label(), need);
  }
  for (const std::string& spec : record.recipe ? record.recipe->requirements : Strings()) {
    const Requirement wanted = Requirement::parse(spec);
    const std::string need = wanted.marker.empty() ? index.unmet(wanted, false) : "";
    if (!need.empty()) return fmt::format("the build of {} needs {}", record.label(), need);
  }
  for (const auto& [limit, reason, scope] : record.constrains) {
    for (const Record* other : index.answering_to(limit.name)) {
      if (other->satisfies(limit)) continue;
      return fmt::format("{} allows only `{}`, and the lock has {}", record.label(), limit.str(),
                         other->label());
    }
  }
  return "";
}

}  // namespace

std::string inconsistency(const Lock& lock, const Project& project,
                          const std::function<bool(const std::string&)>& profile_provides) {
  if (!lock.version_of("python")) return "it has no Python";
  const Interpreter python = lock.interpreter();
  const Target& stated = project.target;
  if (stated.implied_arch().value_or(lock.arch()) != lock.arch())
    return fmt::format("it was solved for {}", lock.arch());
  if ((!stated.gpus.empty() && stated.gpus != lock.target.gpus) ||
      (stated.driver && stated.driver != lock.target.driver)) {
    return fmt::format("it was solved for {}", describe(lock.target));
  }
  const LockIndex index(lock, profile_provides);
  for (const Requirement& wanted : project.packages) {
    const std::string need = marker_holds(wanted.marker, python) ? index.unmet(wanted, true) : "";
    if (!need.empty()) return "the project needs " + need;
  }
  for (const Requirement& limit : project.constraints) {
    for (const Record* record : index.answering_to(limit.name)) {
      if (record->satisfies(limit) || !marker_holds(limit.marker, python)) continue;
      return fmt::format("the project allows only `{}`, and the lock has {}", limit.str(),
                         record->label());
    }
  }
  for (const Record& record : lock.packages) {
    if (std::string fault = fault_of_record(record, index); !fault.empty()) return fault;
  }
  return "";
}

}  // namespace envctl::solve
