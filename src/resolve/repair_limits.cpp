// What a repair may move, how far, and for how long it stands. repair.cpp makes the proposals.

#include "resolve/providers.hpp"
#include "resolve/repair.hpp"
#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

bool is_exact(const Specifier& range) {
  return std::ranges::any_of(split(range.str(), ','), [](std::string_view each) {
    return each.starts_with("==") && !each.ends_with('*');
  });
}

}  // namespace

Strings fixed_packages(const Project& project, const Lock& lock, const Lock* previous,
                       const Manifest& manifest) {
  Strings names;
  for (const auto* list : {&project.packages, &project.constraints, &project.overrides}) {
    for (const Requirement& each : *list) {
      if (is_exact(each.versions) || !each.url.empty() || project.hashes.contains(each.name) ||
          each.name == solve::kPython)
        names.push_back(each.name);
    }
  }
  for (const Repair& each : lock.repairs) {
    if (is_exact(each.requirement.versions)) names.push_back(each.requirement.name);
  }
  for (const Record& record : lock.packages) {
    if (record.source() == Source::base && manifest.guards(record)) names.push_back(record.name);
  }
  for (const std::string& name : previous != nullptr ? manifest.names.held : Strings()) {
    if (previous->version_of(name) == lock.version_of(name)) names.push_back(name);
  }
  return names;
}

std::optional<Repair> advance_repair(Repair repair, const Version& works, const Version& fails,
                                     ReleaseHistory& history) {
  const std::string name = repair.requirement.name;
  const Requirement between =
      Requirement::parse(fmt::format("{}>{},<{}", name, works.str(), fails.str()));
  const std::string first = history.days_of({{name, works}})[name],
                    last = history.days_of({{name, fails}})[name];
  auto version =
      first.empty() || last.empty()
          ? std::nullopt
          : history.newest(between, day_text((day_number(first) + day_number(last)) / 2));
  if (!version) version = history.oldest(between);
  if (!version) return std::nullopt;
  repair.requirement.versions = Specifier::parse("<=" + version->str());
  return repair;
}

std::vector<Requirement> suggest_pins(const Fault& fault, Lock lock, Strings fixed,
                                      const Manifest& manifest, ReleaseHistory& history) {
  const Request request = std::exchange(lock.request, {});
  for (const Request::Kind kind :
       {Request::Kind::package, Request::Kind::constraint, Request::Kind::override}) {
    for (const Requirement& each : request.requirements(kind)) {
      if (!each.versions.empty()) fixed.push_back(each.name);
    }
  }
  std::vector<Requirement> ranges;
  for (const Repairs& proposal : propose_repairs(fault, lock, {}, manifest, history)) {
    const Repair& first = proposal.front();
    const std::string& name = first.requirement.name;
    if (proposal.size() == 1 && first.kind == Repair::Kind::hold_back && contains(fixed, name) &&
        name != fault.package && !contains(ranges, name, &Requirement::name))
      ranges.push_back(first.requirement);
  }
  const auto version = lock.version_of(fault.package);
  if (!version || !contains(fixed, fault.package) || contains(manifest.names.held, fault.package) ||
      is_direct_reference(*lock.provider_of(fault.package)))
    return ranges;
  const Requirement later{.name = fault.package,
                          .versions = Specifier::parse(">" + version->str())};
  if (const auto newest = history.newest(later, ""))
    ranges.push_back({.name = fault.package, .versions = Specifier::parse("==" + newest->str())});
  return ranges;
}

Repairs standing_repairs(const Lock& previous, const Project& project, const Refresh& refresh) {
  const RequestChange change = RequestChange::between(previous.request, project.request());
  Strings touched = refresh.names;
  for (const Request::Kind kind : {Request::Kind::package, Request::Kind::override}) {
    for (const Requirement& each : change.added.requirements(kind)) {
      if (!each.versions.empty() || !each.url.empty()) touched.push_back(each.name);
    }
  }
  Repairs repairs = previous.repairs;
  std::erase_if(repairs, [&](const Repair& each) {
    const bool may_be_needless =
        refresh.everything || (each.mends.empty() && change.removed.has(Request::Kind::package));
    return (may_be_needless && !each.is_lasting) || contains(touched, each.requirement.name) ||
           contains(touched, split_once(each.mends, " ").first);
  });
  return repairs;
}

}  // namespace envctl::resolve
