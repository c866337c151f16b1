#include "ops/why.hpp"

#include <deque>
#include <set>

#include "spec/marker.hpp"

namespace envctl::ops {
namespace {

// Breadth first from the request, so that each package is met by its shortest chain.
class ClaimWalk {
 public:
  ClaimWalk(const Record& package, const Lock& lock)
      : package_(package), lock_(lock), python_(lock.interpreter()) {}

  void start_at(const Record& record) {
    if (seen_.insert({&record, ""}).second) queue_.push_back({&record, "", {name_of(record, "")}});
  }

  void walk() {
    for (; !queue_.empty(); queue_.pop_front()) {
      const Visit& visit = queue_.front();
      for (const Dependency& each : visit.record->depends) follow(visit, each, false);
      for (const Dependency& each : visit.record->constrains) follow(visit, each, true);
    }
  }

  std::vector<Claim> claims() && { return std::move(claims_); }

 private:
  struct Visit {
    const Record* record;
    std::string extra;
    Strings chain;
  };

  static std::string name_of(const Record& record, const std::string& extra) {
    if (record.version == Version() && record.source() == Source::group) return record.name;
    return extra.empty() ? record.label()
                         : fmt::format("{}[{}] {}", record.name, extra, record.version.str());
  }

  void follow(const Visit& visit, const Dependency& dependency, bool limit) {
    const Requirement& wanted = dependency.requirement;
    if (!marker_holds(wanted.marker, python_, visit.extra) ||
        (!visit.extra.empty() && marker_holds(wanted.marker, python_))) {
      return;
    }
    const Record* provider = lock_.supplier_of(wanted.name);
    if (provider == nullptr) return;
    if (provider == &package_ && visit.record != provider) {
      claims_.push_back({visit.chain, dependency, limit});
    }
    if (limit) return;
    Strings extras = wanted.extras;
    extras.emplace_back();
    for (const std::string& extra : extras) {
      if (!seen_.insert({provider, extra}).second) continue;
      queue_.push_back({provider, extra, visit.chain});
      queue_.back().chain.push_back(name_of(*provider, extra));
    }
  }

  const Record& package_;
  const Lock& lock_;
  Interpreter python_;
  std::set<std::pair<const Record*, std::string>> seen_;
  std::deque<Visit> queue_;
  std::vector<Claim> claims_;
};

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
  ClaimWalk walk(package, lock);
  walk.start_at(project);
  walk.start_at(profiled);
  walk.start_at(repairs);
  walk.start_at(always);
  walk.walk();
  return std::move(walk).claims();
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
