#include "ops/why.hpp"

#include <deque>
#include <set>

#include "spec/marker.hpp"

namespace envctl::ops {
namespace {

struct Visit {
  const Record* record;
  std::string extra;
  Strings chain;
};

std::string name_of(const Record& record, const std::string& extra) {
  if (record.version == Version() && record.source() == Source::group) return record.name;
  return extra.empty() ? record.label()
                       : fmt::format("{}[{}] {}", record.name, extra, record.version.str());
}

// Breadth first from the roots, so that each package is met by its shortest chain.
std::vector<Claim> claims_below(const std::vector<const Record*>& roots, const Record& package,
                                const Lock& lock) {
  const Interpreter python = lock.interpreter();
  std::set<std::pair<const Record*, std::string>> seen;
  std::deque<Visit> queue;
  std::vector<Claim> claims;
  const auto meet = [&](const Record* record, const std::string& extra, const Strings& chain) {
    if (!seen.insert({record, extra}).second) return;
    queue.push_back({record, extra, chain});
    queue.back().chain.push_back(name_of(*record, extra));
  };
  const auto follow = [&](const Visit& visit, const Dependency& dependency, bool limit) {
    const Requirement& wanted = dependency.requirement;
    if (!marker_holds(wanted.marker, python, visit.extra)) return;
    if (!visit.extra.empty() && marker_holds(wanted.marker, python)) return;
    const Record* provider = lock.supplier_of(wanted.name);
    if (provider == nullptr) return;
    if (provider == &package && visit.record != provider)
      claims.push_back({visit.chain, dependency, limit});
    if (limit) return;
    for (const std::string& extra : wanted.extras) meet(provider, extra, visit.chain);
    meet(provider, "", visit.chain);
  };

  for (const Record* root : roots) meet(root, "", {});
  for (; !queue.empty(); queue.pop_front()) {
    const Visit& visit = queue.front();
    for (const Dependency& each : visit.record->depends) follow(visit, each, false);
    for (const Dependency& each : visit.record->constrains) follow(visit, each, true);
  }
  return claims;
}

}  // namespace

std::vector<Claim> claims_on(const Record& package, const Lock& lock, const Manifest& manifest) {
  const auto named = std::ranges::find(manifest.profiles, lock.request.profile(), &Profile::name);
  const Profile* profile = named != manifest.profiles.end() ? &*named : nullptr;
  Record project{.name = "envctl.toml", .origin = Bundle()};
  for (const Requirement& each : lock.request.requirements()) project.depends.push_back({each});
  for (const Requirement& each : lock.request.requirements(Request::Kind::constraint))
    project.constrains.push_back({each});
  Record repairs{.name = "a repair", .origin = Bundle()};
  for (const Repair& each : lock.repairs)
    (each.kind == Repair::Kind::add ? repairs.depends : repairs.constrains)
        .push_back(each.dependency());
  Record profiled{.origin = Bundle()};
  if (profile != nullptr) {
    profiled.name = "profile " + profile->name;
    profiled.depends = profile->depends;
    profiled.constrains = profile->constrains;
  }
  for (const Wish& each : manifest.wishes_of(profile, lock.request.requirements()))
    (profile != nullptr ? profiled : project).depends.push_back({each.requirement});
  const Record always{.name = "every environment",
                      .origin = Bundle(),
                      .depends = {{Requirement::parse("python")},
                                  {Requirement::parse("conda::private-glibc"),
                                   "it runs on hosts whose glibc is too old"}}};
  return claims_below({&project, &profiled, &repairs, &always}, package, lock);
}

const Record& locked_package(const Lock& lock, const std::string& typed) {
  const std::string name = Requirement::parse(typed).name;
  for (const std::string& each : {name, std::string(kCondaPrefix) + lower(typed)}) {
    if (const Record* record = lock.provider_of(each)) return *record;
  }
  Strings names;
  for (const Record& record : lock.packages) {
    names.push_back(record.name);
    for (const Capability& each : record.provides) names.push_back(each.name);
  }
  const auto near = closest(name, names);
  throw Error("there is no package `{}` in the lock", name)
      .hint("{}", near ? fmt::format("did you mean `{}`?", *near)
                       : "`envctl list` shows those that there are");
}

}  // namespace envctl::ops
