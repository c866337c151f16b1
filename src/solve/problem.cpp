#include "solve/problem.hpp"

#include <numeric>

#include "solve/platform.hpp"
#include "spec/marker.hpp"

namespace envctl::solve {
namespace {

using Role = Node::Role;
using Records = std::vector<const Record*>;

class ProblemBuilder {
 public:
  ProblemBuilder(const Manifest& manifest, const Goal& goal)
      : manifest_(manifest), goal_(goal), candidates_(manifest, goal) {}

  Problem build() && {
    const Record& root = make_root();
    offer_facts();
    node_for(root);
    for (NodeId id = 0; id < problem_.nodes.size(); ++id) add_edges(id);
    add_exclusion_edges();
    find_rivals();
    rank();
    return std::move(problem_);
  }

 private:
  const Record& keep(Record record, Role role) {
    const Record& kept = problem_.made_records.emplace_back(std::move(record));
    roles_[&kept] = role;
    return kept;
  }

  const Dependency* keep(Dependency dependency) {
    return &problem_.made_dependencies.emplace_back(std::move(dependency));
  }

  const Dependency* keep(std::string_view spec, std::string reason) {
    return keep({Requirement::parse(spec), std::move(reason)});
  }

  const Record& make_root() {
    Record root{.name = "request", .origin = Bundle(), .constrains = goal_.constraints};
    for (const Requirement& package : goal_.packages) root.depends.push_back({package, ""});
    // Earlier choices get their best candidate first, so the stack goes before the rest.
    std::ranges::stable_sort(root.depends, {}, [&](const Dependency& each) {
      return std::pair(!manifest_.guards(each.requirement.name), each.requirement.name);
    });
    root.depends.insert(root.depends.end(), goal_.needs.begin(), goal_.needs.end());
    root.depends.push_back({Requirement::parse(kPython), ""});
    if (goal_.portable && !goal_.has_base() && goal_.use_conda) {
      root.depends.push_back({Requirement::parse(kPrivateGlibc), ""});
    }
    if (const Profile* profile = goal_.profile) {
      profile_ = &keep({.name = "profile " + profile->name,
                        .origin = Bundle(),
                        .depends = profile->depends,
                        .constrains = profile->constrains,
                        .provides = profile->provides},
                       Role::profile);
    }
    return keep(std::move(root), Role::request);
  }

  void offer_facts() {
    if (profile_ != nullptr) candidates_.add(*profile_);
    for (Record& fact : target_records(goal_.target))
      candidates_.add(keep(std::move(fact), Role::target));
    // A base is what it is; only what we add to it needs a GPU to be chosen for.
    for (Record& cuda : cuda_records(!goal_.has_base()))
      candidates_.add(keep(std::move(cuda), Role::package));
  }

  NodeId node_for(const Record& record, const std::string& extra = "") {
    const auto [place, added] = ids_.try_emplace({&record, extra}, problem_.nodes.size());
    if (added) {
      const auto role = roles_.find(&record);
      problem_.nodes.push_back(
          {&record, role != roles_.end() ? role->second : Role::package, extra});
    }
    return place->second;
  }

  void tie(NodeId from, const Record& to) {
    problem_.edges.push_back({from, Edge::Kind::needs, nullptr, {node_for(to)}, true});
  }

  void add_edges(NodeId id) {
    const Node node = problem_.nodes[id];
    const Record& record = *node.record;
    if (node.role == Role::request) add_givens(id);
    if (!node.extra.empty()) tie(id, record);
    if (const Dependency* obstacle =
            node.role == Role::package ? candidates_.obstacle_to(record) : nullptr) {
      if (!node.extra.empty()) return;
      problem_.nodes[id].is_ruled_out = true;
      const bool is_need =
          contains(record.depends, obstacle, [](const Dependency& each) { return &each; });
      return is_need ? add_need(id, node, *obstacle) : add_exclusion(id, *obstacle);
    }
    for (const Dependency& dependency : record.depends)
      add_need(id, node, *in_force(node, &dependency));
    if (!node.extra.empty()) return;

    for (const std::string& spec : record.recipe ? record.recipe->requirements : Strings()) {
      add_need(id, node, *in_force(node, keep(spec, "")));
    }
    for (const Dependency& constraint : record.constrains)
      add_exclusion(id, *in_force(node, &constraint));
    if (record.glibc && record.source() != Source::base) {
      add_need(id, node, *keep(fmt::format("{}>={}", kGlibc, record.glibc->str()), ""));
    }
    if (std::string objection = gpu_objection(record, goal_.target); !objection.empty()) {
      problem_.edges.push_back({.from = id,
                                .kind = Edge::Kind::needs,
                                .dependency = keep(kGpuCode, std::move(objection)),
                                .self_described = true});
    }
  }

  // What is there whatever is asked: the target, a base's stack, and the profile.
  void add_givens(NodeId root) {
    for (const Record& record : problem_.made_records) {
      if (roles_.at(&record) == Role::target) tie(root, record);
    }
    for (const Record& record : goal_.extra) {
      // A host's compilers have a place, and may be left out.
      if (record.source() != Source::base || !record.location().empty() ||
          !manifest_.guards(record))
        continue;
      const Dependency* given = keep(
          record.key(), fmt::format("the base has {}, which is never replaced", record.label()));
      problem_.edges.push_back({root, Edge::Kind::needs, given, {node_for(record)}, false, true});
    }
    if (profile_ != nullptr) tie(root, *profile_);
  }

  const Dependency* in_force(const Node& node, const Dependency* dependency) {
    if (goal_.overrides.empty() || node.role == Role::request || candidates_.pythons().empty())
      return dependency;
    const auto other =
        overridden(*dependency, goal_, *candidates_.pythons().back()->version_as(kPython));
    return other ? keep(*other) : dependency;
  }

  // The Pythons under which a dependency does not apply; unset if it applies under none.
  const std::optional<Records>& exempt_pythons(const std::string& marker,
                                               const std::string& extra) {
    const auto [place, is_new] = exempt_.try_emplace({marker, extra});
    if (!is_new) return place->second;
    Records exempt;
    for (const Record* python : candidates_.pythons()) {
      const Interpreter version{*python->version_as(kPython), goal_.target.machine()};
      const bool applies =
          marker_holds(marker, version, extra) && (extra.empty() || !marker_holds(marker, version));
      if (!applies) exempt.push_back(python);
    }
    if (exempt.size() < candidates_.pythons().size() || (marker.empty() && extra.empty()))
      place->second = exempt;
    return place->second;
  }

  // Whether a provider could bring what no candidate gives.
  bool may_be_found(const Node& node, const Dependency& dependency) {
    const std::string& name = dependency.requirement.name;
    const bool on_demand = goal_.gaps != Gaps::ordinary;
    const bool is_curated = node.role == Role::package && !node.record->outside &&
                            node.record->source() != Source::group;
    if (is_target_fact(name) || (name == kPython && is_curated)) return false;
    if (dependency.requirement.is_conda()) return on_demand && goal_.use_conda && !is_curated;
    if (!dependency.requirement.url.empty()) {
      return std::ranges::none_of(goal_.extra, [&](const Record& each) {
        return each.name == name && !each.location().empty() && each.outside;
      });
    }
    // An index has chosen a release already, knowing nothing of this rule.
    if (goal_.gaps == Gaps::on_demand && !dependency.reason.empty() && node.role == Role::package &&
        contains(goal_.extra, name, &Record::name)) {
      return false;
    }
    if (manifest_.guards(name)) {
      const auto found_as = manifest_.names.found_as.find(name);
      if (found_as == manifest_.names.found_as.end())
        return on_demand && manifest_.is_on_indexes(name);
      return on_demand && (!found_as->second.starts_with(kCondaPrefix) ||
                           (goal_.use_conda && !goal_.has_base()));
    }
    // With a reason and no candidate at all, the name may be a capability that is simply absent.
    const bool is_overridden = contains(goal_.overrides, name, &Requirement::name);
    if (is_curated && !dependency.reason.empty() && !is_overridden &&
        manifest_.offering(name).empty())
      return false;
    return manifest_.is_on_indexes(name) &&
           (goal_.profile == nullptr ||
            !contains(goal_.profile->provides, name, &Capability::name));
  }

  // An outline passes a need on to the index's resolver. That knows by itself what the packages of
  // an index need.
  bool passes_on(NodeId id, const Node& node, const Dependency& dependency) {
    const std::string& name = dependency.requirement.name;
    if (goal_.gaps != Gaps::outline || !manifest_.is_on_indexes(name) ||
        !may_be_found(node, dependency))
      return false;
    const Record& record = *node.record;
    const bool is_direct =
        record.outside && record.source() != Source::pypi && record.source() != Source::conda_forge;
    const auto is_indexed = [&](const Capability& each) {
      return manifest_.is_on_indexes(each.name);
    };
    if (is_direct || std::ranges::none_of(record.distributions(), is_indexed)) {
      problem_.edges.push_back({id, Edge::Kind::defers, &dependency});
    }
    return !contains(goal_.decided, name);
  }

  // An index has nothing else under that version, so it stays in view, to be the conflict's cause.
  bool is_pinned_cpu_build(const Record& record) {
    if (record.source() != Source::pypi || goal_.is_cpu_only() || !record.needs(kCpuOnly))
      return false;
    return std::ranges::any_of(goal_.packages, [&](const Requirement& each) {
      const auto is_cpu_build = [](const Record* other) { return other->needs(kCpuOnly); };
      return each.name == record.name && record.satisfies(each) &&
             std::ranges::all_of(candidates_.satisfying(each), is_cpu_build);
    });
  }

  void add_need(NodeId id, const Node& node, const Dependency& dependency) {
    const Requirement& wanted = dependency.requirement;
    const auto& exempt = exempt_pythons(wanted.marker, node.extra);
    const bool unknown = (wanted.name == kDriver && !goal_.target.driver) ||
                         (wanted.name == kGlibc && !goal_.target.glibc);
    if (!exempt || unknown || passes_on(id, node, dependency)) return;

    Records providers = candidates_.satisfying(wanted);
    std::erase_if(providers,
                  [&](const Record* each) { return !wanted.url.empty() && !each->outside; });
    const auto is_ruled_out = [&](const Record* each) {
      return (candidates_.obstacle_to(*each) != nullptr && !is_pinned_cpu_build(*each)) ||
             (each->version_as(kPython) != nullptr && node.role == Role::package &&
              !contains(candidates_.pythons(), each));
    };
    // An index may have a torch within a constraint, where the manifest has none.
    const auto is_no_use = [&](const Record* each) {
      return is_ruled_out(each) ||
             std::ranges::any_of(goal_.constraints, [&](const Dependency& limit) {
               return wanted.name == kTorch && limit.requirement.name == kTorch &&
                      limit.requirement.marker.empty() && each->source() != Source::base &&
                      !each->outside && !each->satisfies(limit.requirement);
             });
    };
    if (std::ranges::all_of(providers, is_no_use) && may_be_found(node, dependency)) {
      problem_.edges.push_back({id, Edge::Kind::defers, &dependency});
      return;
    }
    if (!std::ranges::all_of(providers, is_ruled_out)) std::erase_if(providers, is_ruled_out);
    if (providers.empty())
      problem_.offers[wanted.name] = candidates_.satisfying({.name = wanted.name});
    for (const std::string& extra : wanted.extras.empty() ? Strings{""} : wanted.extras) {
      Edge edge{id, Edge::Kind::needs, &dependency};
      for (const Record* python : *exempt) edge.others.push_back(node_for(*python));
      for (const Record* record : providers) edge.others.push_back(node_for(*record, extra));
      problem_.edges.push_back(std::move(edge));
    }
  }

  void add_exclusion(NodeId id, const Dependency& constraint) {
    if (!exempt_pythons(constraint.requirement.marker, "")) return;
    exclusions_.emplace_back(id, &constraint);
  }

  // Where the ranges rule out every build that conda-forge has of an ordinary package, an index's
  // release can stand in.
  bool is_left_to_index(const Requirement& range, const Records& reached) const {
    const std::string& name = range.name;
    if (goal_.gaps != Gaps::outline || !manifest_.is_on_indexes(name) || manifest_.guards(name))
      return false;
    return std::ranges::all_of(reached, [&](const Record* record) {
      const auto rules_it_out = [&](const Dependency& each) {
        return each.requirement.name == name && !record->satisfies(each.requirement);
      };
      return record->source() == Source::conda_forge &&
             (problem_.nodes[ids_.at({record, ""})].is_ruled_out || !record->satisfies(range) ||
              std::ranges::any_of(goal_.constraints, rules_it_out));
    });
  }

  // Last, since only what something needs can be chosen, and so only that must be excluded.
  void add_exclusion_edges() {
    Offers reached;
    for (const auto& [record, role, extra, is_ruled_out] : problem_.nodes) {
      if (!extra.empty()) continue;
      reached[record->key()].push_back(record);
      for (const Capability& each : record->provides) {
        if (each.name != record->key()) reached[each.name].push_back(record);
      }
    }
    for (const auto& [id, constraint] : exclusions_) {
      const std::string& name = constraint->requirement.name;
      if (is_left_to_index(constraint->requirement, reached[name])) continue;
      Edge edge{id, Edge::Kind::excludes, constraint};
      for (const Record* record : reached[name]) {
        if (!record->satisfies(constraint->requirement)) edge.others.push_back(node_for(*record));
      }
      if (!edge.others.empty()) problem_.edges.push_back(std::move(edge));
    }
  }

  void find_rivals() {
    for (NodeId id = 0; id < problem_.nodes.size(); ++id) {
      const auto& [record, role, extra, is_ruled_out] = problem_.nodes[id];
      if (role != Role::package || !extra.empty()) continue;
      std::set<std::string> names(record->replaces.begin(), record->replaces.end());
      names.insert(record->key());
      for (const Capability& capability : record->provides) names.insert(capability.name);
      for (const std::string& soname : record->sonames) {
        if (!glob_match_any(manifest_.names.shared_sonames, soname)) names.insert(soname);
      }
      for (const std::string& name : names) problem_.rivals[name].push_back(id);
    }
    std::erase_if(problem_.rivals, [](const auto& entry) { return entry.second.size() < 2; });
  }

  void rank() {
    using Merit = std::tuple<bool, bool, bool, bool, bool, const Version&, const std::string&>;
    std::vector<Merit> merits;
    merits.reserve(problem_.nodes.size());
    for (const Node& node : problem_.nodes) {
      const Record& record = *node.record;
      const bool kept = !goal_.preferred.empty() && goal_.preferred.contains(identity_of(record));
      // Among builds of one version the file name decides, which favours the newer Python.
      merits.emplace_back(kept, record.source() == Source::base || node.role == Role::target,
                          record.replaces.empty(), !record.version.is_prerelease(),
                          record.source() != Source::conda_forge, record.version, record.file);
    }
    std::vector<NodeId> order(merits.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](NodeId a, NodeId b) { return merits[a] < merits[b]; });
    problem_.preference.resize(order.size());
    for (size_t i = 0; i < order.size(); ++i) problem_.preference[order[i]] = static_cast<int>(i);
  }

  const Manifest& manifest_;
  const Goal& goal_;
  const Record* profile_ = nullptr;
  std::map<const Record*, Role> roles_;
  std::map<std::pair<const Record*, std::string>, NodeId> ids_;
  std::map<std::pair<std::string, std::string>, std::optional<Records>> exempt_;
  std::vector<std::pair<NodeId, const Dependency*>> exclusions_;
  Problem problem_;
  Candidates candidates_;
};

}  // namespace

std::optional<Dependency> overridden(const Dependency& dependency, const Goal& goal,
                                     const Version& python) {
  const Requirement& wanted = dependency.requirement;
  for (const Requirement& each : goal.overrides) {
    if (each.name != wanted.name || !marker_holds(each.marker, {python, goal.target.machine()}))
      continue;
    Dependency other{wanted, fmt::format("envctl.toml overrides its `{}{}`", wanted.name,
                                         wanted.versions.str())};
    other.requirement.versions = each.versions;
    return other;
  }
  return std::nullopt;
}

Problem make_problem(const Manifest& manifest, const Goal& goal) {
  return ProblemBuilder(manifest, goal).build();
}

}  // namespace envctl::solve
