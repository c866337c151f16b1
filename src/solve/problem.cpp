#include "solve/problem.hpp"

#include <numeric>

#include "model/marker.hpp"
#include "solve/platform.hpp"

namespace envctl::solve {
namespace {

using Role = Node::Role;

class ProblemBuilder {
 public:
  ProblemBuilder(const Manifest& manifest, const Request& request)
      : manifest_(manifest), request_(request) {}

  Problem build() && {
    const bool has_base = std::ranges::any_of(
        request_.extra, [](const Record& record) { return record.source == Source::base; });
    const Record& root = make_root(has_base);
    offer_candidates(root, has_base);
    node_for(root);
    for (NodeId id = 0; id < problem_.nodes.size(); ++id) add_edges(id);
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

  const Dependency* keep(std::string_view spec, std::string reason) {
    return &problem_.made_dependencies.emplace_back(
        Dependency{Requirement::parse(spec), std::move(reason)});
  }

  const Record& make_root(bool has_base) {
    Record root{.name = "request", .source = Source::group};
    for (const Requirement& package : request_.packages) root.depends.push_back({package, ""});
    // Earlier choices get their best candidate first, so the stack goes before the rest.
    std::ranges::stable_sort(root.depends, {}, [&](const Dependency& each) {
      return std::pair(!manifest_.guards(each.requirement.name), each.requirement.name);
    });
    root.depends.push_back({Requirement::parse("python"), ""});
    if (request_.portable && !has_base && request_.use_conda) {
      root.depends.push_back({Requirement::parse(kPrivateGlibc), ""});
    }
    if (const Profile* profile = request_.profile) {
      profile_ = &keep({.name = "profile " + profile->name,
                        .source = Source::group,
                        .depends = profile->depends,
                        .constrains = profile->constrains,
                        .provides = profile->provides},
                       Role::profile);
    }
    return keep(std::move(root), Role::request);
  }

  void offer(const Record& record) {
    problem_.offers[record.key()].push_back(&record);
    for (const Capability& each : record.provides) {
      if (each.name != record.key()) problem_.offers[each.name].push_back(&record);
    }
    for (const std::string& name : record.replaces) problem_.offers[name].push_back(&record);
  }

  void offer_candidates(const Record& root, bool has_base) {
    const auto is_named = [&](const Record& record) {
      const auto names = [&](const Dependency& each) { return record.satisfies(each.requirement); };
      return std::ranges::any_of(root.depends, names) ||
             (profile_ != nullptr && std::ranges::any_of(profile_->depends, names));
    };
    for (const auto* records : {&request_.extra, &manifest_.records}) {
      for (const Record& record : *records) {
        if (record.source == Source::conda_forge && !request_.use_conda) continue;
        if (!record.on_request || is_named(record)) offer(record);
      }
    }
    if (profile_ != nullptr) offer(*profile_);
    for (Record& fact : target_records(request_.target)) offer(keep(std::move(fact), Role::target));
    // A base is what it is; only what we add to it needs a GPU to be chosen for.
    for (Record& cuda : cuda_records(!has_base)) offer(keep(std::move(cuda), Role::package));
  }

  std::span<const Record* const> offers(std::string_view name) const {
    const auto found = problem_.offers.find(name);
    return found != problem_.offers.end() ? found->second : std::span<const Record* const>();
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
    for (const Dependency& dependency : record.depends) add_need(id, node, dependency);
    if (!node.extra.empty()) return;

    for (const Dependency& constraint : record.constrains) add_exclusion(id, constraint);
    if (record.glibc && record.source != Source::base) {
      add_need(id, node, *keep(fmt::format("{}>={}", kGlibc, record.glibc->str()), ""));
    }
    if (std::string objection = gpu_objection(record, request_.target); !objection.empty()) {
      problem_.edges.push_back({.from = id,
                                .kind = Edge::Kind::needs,
                                .dependency = keep("gpu-code", std::move(objection)),
                                .self_described = true});
    }
  }

  // What is there whatever is asked: the target, a base's stack, and the profile.
  void add_givens(NodeId root) {
    for (const Record& record : problem_.made_records) {
      if (roles_.at(&record) == Role::target) tie(root, record);
    }
    for (const Record& record : request_.extra) {
      if (record.source != Source::base || !manifest_.guards(record)) continue;
      const Dependency* given = keep(
          record.key(), fmt::format("the base has {}, which is never replaced", record.label()));
      problem_.edges.push_back({root, Edge::Kind::needs, given, {node_for(record)}, false, true});
    }
    if (profile_ != nullptr) tie(root, *profile_);
  }

  // The Pythons under which a dependency does not apply; unset if it applies under none.
  std::optional<std::vector<const Record*>> exempt_pythons(const std::string& marker,
                                                           const std::string& extra) const {
    std::vector<const Record*> exempt;
    if (marker.empty()) return extra.empty() ? std::optional(exempt) : std::nullopt;
    for (const Record* python : offers("python")) {
      const Version& version = *python->version_as("python");
      const bool applies =
          marker_holds(marker, version, extra) && (extra.empty() || !marker_holds(marker, version));
      if (!applies) exempt.push_back(python);
    }
    return exempt.size() < offers("python").size() ? std::optional(exempt) : std::nullopt;
  }

  bool pip_may_supply(const Node& node, const Dependency& dependency) const {
    const Requirement& wanted = dependency.requirement;
    return !wanted.is_conda() && !is_target_fact(wanted.name) && !manifest_.guards(wanted.name) &&
           (dependency.reason.empty() || node.role != Role::package);
  }

  void add_need(NodeId id, const Node& node, const Dependency& dependency) {
    const Requirement& wanted = dependency.requirement;
    const auto exempt = exempt_pythons(wanted.marker, node.extra);
    const bool unknown = (wanted.name == kDriver && !request_.target.driver) ||
                         (wanted.name == kGlibc && !request_.target.glibc);
    if (!exempt || unknown) return;

    std::vector<const Record*> providers;
    for (const Record* record : offers(wanted.name)) {
      const bool right_place = wanted.url.empty() || record->outside;
      if (right_place && record->satisfies(wanted)) providers.push_back(record);
    }
    if (providers.empty() && pip_may_supply(node, dependency)) {
      problem_.edges.push_back({id, Edge::Kind::defers, &dependency});
      return;
    }
    for (const std::string& extra : wanted.extras.empty() ? Strings{""} : wanted.extras) {
      Edge edge{id, Edge::Kind::needs, &dependency};
      for (const Record* python : *exempt) edge.others.push_back(node_for(*python));
      for (const Record* record : providers) edge.others.push_back(node_for(*record, extra));
      problem_.edges.push_back(std::move(edge));
    }
  }

  void add_exclusion(NodeId id, const Dependency& constraint) {
    Edge edge{id, Edge::Kind::excludes, &constraint};
    for (const Record* record : offers(constraint.requirement.name)) {
      if (!record->satisfies(constraint.requirement)) edge.others.push_back(node_for(*record));
    }
    if (!edge.others.empty()) problem_.edges.push_back(std::move(edge));
  }

  void find_rivals() {
    for (NodeId id = 0; id < problem_.nodes.size(); ++id) {
      const auto& [record, role, extra] = problem_.nodes[id];
      if (role != Role::package || !extra.empty()) continue;
      std::set<std::string> names(record->replaces.begin(), record->replaces.end());
      names.insert(record->key());
      for (const Capability& capability : record->provides) names.insert(capability.name);
      for (const std::string& soname : record->sonames) {
        if (!glob_match_any(manifest_.shared_sonames, soname)) names.insert(soname);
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
      const bool kept =
          !request_.preferred.empty() && request_.preferred.contains(identity_of(record));
      // Among builds of one version the file name decides, which favours the newer Python.
      merits.emplace_back(kept, record.source == Source::base || node.role == Role::target,
                          record.replaces.empty(), !record.version.is_prerelease(),
                          record.source != Source::conda_forge, record.version, record.file);
    }
    std::vector<NodeId> order(merits.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](NodeId a, NodeId b) { return merits[a] < merits[b]; });
    problem_.preference.resize(order.size());
    for (size_t i = 0; i < order.size(); ++i) problem_.preference[order[i]] = static_cast<int>(i);
  }

  const Manifest& manifest_;
  const Request& request_;
  const Record* profile_ = nullptr;
  std::map<const Record*, Role> roles_;
  std::map<std::pair<const Record*, std::string>, NodeId> ids_;
  Problem problem_;
};

}  // namespace

Problem make_problem(const Manifest& manifest, const Request& request) {
  return ProblemBuilder(manifest, request).build();
}

}  // namespace envctl::solve
