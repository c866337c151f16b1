#include "resolve/sharing.hpp"

#include <map>

#include "solve/platform.hpp"

namespace envctl::resolve {
namespace {

using Freedom = Member::Freedom;

// Each round takes one of them back by at least a release.
constexpr int kMostSteps = 8;

// Pythons are shared by series.
std::optional<Version> shared_version(const Lock& lock, const std::string& name) {
  const auto version = lock.version_of(name);
  if (!version) return std::nullopt;
  return name == solve::kPython ? Version::parse(version->leading(2)) : version->without_local();
}

Dependency limit(const std::string& name, const std::string& range) {
  return {Requirement::parse(name + range), "the project's environments share it"};
}

Dependency at_most(const std::string& name, const Version& version) {
  return limit(name, name == solve::kPython
                         ? fmt::format("<{}.{}", version.part(0), version.part(1) + 1)
                         : "<=" + version.str());
}

Dependency exactly(const std::string& name, const Version& version) {
  return limit(name, "==" + version.str() + (name == solve::kPython ? ".*" : ""));
}

// Sharing is never a reason to fail.
std::optional<Lock> try_solve(const Member& member, const Steering& steering) {
  try {
    return member.solve(steering);
  } catch (const Error&) {
    return std::nullopt;
  }
}

class Sharing {
 public:
  Sharing(std::vector<Member>& members, const StackNames& names)
      : members_(members), names_(names) {}

  void run() {
    for (Member& each : members_) {
      if (each.freedom != Freedom::solved) each.lock = each.previous;
    }
    for (Member& each : members_) {
      if (each.freedom == Freedom::solved) solve_first(each);
    }
    // An older torch may need an older Python, and so goes first. CUDA follows torch.
    for (auto name = names_.held.rbegin(); name != names_.held.rend(); ++name) {
      if (*name == solve::kCuda) continue;
      share_held(*name);
      settled_.push_back(*name);
    }
    share_others(std::less());
    share_others(std::greater());
  }

 private:
  // What is new to an environment starts from the version that another has.
  void solve_first(Member& member) {
    Steering steering;
    for (const Member& other : members_) {
      for (Preference& each : other.lock ? versions_in(*other.lock) : Preferences()) {
        const bool is_known = (member.previous && member.previous->version_of(each.name)) ||
                              contains(steering.preferred, each.name, &Preference::name);
        if (!is_known) steering.preferred.push_back(std::move(each));
      }
    }
    if (!steering.preferred.empty()) member.lock = try_solve(member, steering);
    try {
      if (!member.lock) member.lock = member.solve({});
    } catch (const Error& error) {
      member.failure = error;
    }
  }

  Steering keeping_settled(const Lock& lock) const {
    Steering steering;
    for (const std::string& name : settled_) {
      if (const auto version = shared_version(lock, name))
        steering.limits.push_back(exactly(name, *version));
    }
    return steering;
  }

  // Whoever is ahead steps back to the oldest, and may land behind it, until all meet. Returns the
  // one that cannot, if there is one, and then changes nothing.
  Member* meet(const std::string& name, const std::vector<Member*>& group) const {
    std::map<Member*, Lock> locks;
    for (Member* each : group) locks[each] = *each->lock;
    const auto version_of = [&](Member* each) { return *shared_version(locks[each], name); };
    for (int step = 0;; ++step) {
      const auto [behind, ahead] = std::ranges::minmax(group, {}, version_of);
      if (version_of(behind) == version_of(ahead)) break;
      Steering steering = keeping_settled(locks[ahead]);
      steering.limits.push_back(at_most(name, version_of(behind)));
      const bool may_move = ahead->freedom == Freedom::solved && step < kMostSteps;
      auto lock = may_move ? try_solve(*ahead, steering) : std::nullopt;
      if (!lock || !lock->version_of(name)) return ahead;
      locks[ahead] = *std::move(lock);
    }
    for (Member* each : group) each->lock = std::move(locks[each]);
    return nullptr;
  }

  void share_held(const std::string& name) {
    std::vector<Member*> group;
    for (Member& each : members_) {
      if (each.lock && each.lock->version_of(name)) group.push_back(&each);
    }
    while (group.size() > 1) {
      Member* apart = meet(name, group);
      if (apart == nullptr) return;
      std::erase(group, apart);
    }
  }

  bool is_ordinary(const std::string& name) const {
    return !contains(names_.held, name) && !glob_match_any(names_.guarded, name);
  }

  // Offers each the first version, in this order, that any has.
  void share_others(const std::function<bool(const Version&, const Version&)>& is_before) {
    std::map<std::string, Version> first;
    for (const Member& member : members_) {
      for (const Preference& each : member.lock ? versions_in(*member.lock) : Preferences()) {
        Version& best = first.try_emplace(each.name, each.version).first->second;
        if (is_before(each.version, best)) best = each.version;
      }
    }
    for (Member& member : members_) {
      if (!member.lock || member.freedom == Freedom::fixed) continue;
      Steering steering = keeping_settled(*member.lock);
      steering.preferred = versions_in(*member.lock);
      for (Preference& each : steering.preferred) {
        if (is_ordinary(each.name)) each.version = first[each.name];
      }
      if (!departs_from(*member.lock, steering.preferred)) continue;
      const size_t before = count_differences();
      auto other = try_solve(member, steering);
      if (!other) continue;
      std::swap(member.lock, other);
      if (count_differences() >= before) member.lock = std::move(other);
    }
  }

  // Of pairs of members, and packages.
  size_t count_differences() const {
    std::map<std::string, std::vector<Version>> seen;
    size_t count = 0;
    for (const Member& member : members_) {
      for (const Preference& each : member.lock ? versions_in(*member.lock) : Preferences()) {
        std::vector<Version>& versions = seen[each.name];
        count += versions.size() - std::ranges::count(versions, each.version);
        versions.push_back(each.version);
      }
    }
    return count;
  }

  std::vector<Member>& members_;
  const StackNames& names_;
  /// The held packages that have had their turn.
  Strings settled_;
};

}  // namespace

void solve_together(std::vector<Member>& members, const StackNames& names) {
  Sharing(members, names).run();
}

Preferences versions_in(const Lock& lock) {
  Preferences versions;
  if (const auto python = lock.version_of(solve::kPython))
    versions.push_back({std::string(solve::kPython), *python});
  for (const Record& record : lock.packages) {
    if (is_direct_reference(record)) continue;
    for (const auto& [name, version] : record.distributions())
      versions.push_back({name, version.without_local()});
  }
  return versions;
}

}  // namespace envctl::resolve
