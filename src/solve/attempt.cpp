#include "solve/attempt.hpp"

#include "solve/platform.hpp"
#include "solve/sat.hpp"
#include "spec/marker.hpp"

namespace envctl::solve {
namespace {

void keep_newer(std::optional<Version>& ours, const std::optional<Version>& theirs) {
  if (theirs && (!ours || *theirs > *ours)) ours = theirs;
}

void note_floors(Lock& lock) {
  for (const Record& record : lock.packages) keep_newer(lock.least_glibc, record.glibc);
  const auto cuda = lock.version_of(kCuda);
  // A package that provides `driver` brings its own user-space half, and has its own conditions.
  if (!cuda || lock.provider_of(kDriver) != nullptr) return;
  // A release that only a site's manifest knows states its own need of a driver.
  const CudaRelease* release = find_cuda_release(*cuda);
  if (release == nullptr) return;
  lock.least_driver = release->least_driver;
  for (const Gpu gpu : lock.target.gpus) {
    if (const CudaRelease* first = first_release_for(gpu))
      keep_newer(lock.least_driver, first->driver);
  }
  // The target's own word beats the table's.
  if (lock.target.driver) lock.least_driver = std::min(*lock.least_driver, *lock.target.driver);
}

// A lock is checked against its own records, so they must say what the solver was told.
void apply_overrides(Record& record, const Goal& goal, const Version& python) {
  if (goal.overrides.empty()) return;
  for (auto* list : {&record.depends, &record.constrains}) {
    for (Dependency& each : *list) each = overridden(each, goal, python).value_or(each);
  }
  if (!record.recipe) return;
  for (std::string& spec : record.recipe->requirements) {
    if (const auto other = overridden({Requirement::parse(spec)}, goal, python))
      spec = other->requirement.str();
  }
}

std::vector<const Edge*> edges_of(const Problem& problem) {
  std::vector<const Edge*> edges;
  edges.reserve(problem.edges.size() + 1);
  for (const Edge& edge : problem.edges) edges.push_back(&edge);
  return edges;
}

Solution read_off(const Problem& problem, const std::vector<bool>& chosen, const Goal& goal) {
  std::map<const Record*, Strings> extras;
  Version python;
  for (NodeId id = 0; id < chosen.size(); ++id) {
    const Node& node = problem.nodes[id];
    if (!chosen[id] || node.role != Node::Role::package) continue;
    extras[node.record].push_back(node.extra);
    if (const Version* version = node.record->version_as("python")) python = *version;
  }

  Solution solution{.lock = {.target = goal.target, .builds = goal.builds}};
  for (const auto& [record, active] : extras) {
    Record& locked = solution.lock.packages.emplace_back(*record);
    std::erase_if(locked.depends, [&](const Dependency& each) {
      return std::ranges::none_of(active, [&](const std::string& extra) {
        return marker_holds(each.requirement.marker, {python, goal.target.machine()}, extra);
      });
    });
    apply_overrides(locked, goal, python);
  }
  std::ranges::sort(solution.lock.packages, {}, &Record::key);
  note_floors(solution.lock);

  for (const Edge& edge : problem.edges) {
    if (edge.kind != Edge::Kind::defers || !chosen[edge.from]) continue;
    Requirement wanted = edge.dependency->requirement;
    if (!marker_holds(wanted.marker, {python, goal.target.machine()},
                      problem.nodes[edge.from].extra))
      continue;
    wanted.marker.clear();
    solution.unresolved.push_back(std::move(wanted));
  }
  return solution;
}

}  // namespace

std::optional<Solution> attempt(const Manifest& manifest, const Goal& goal) {
  const Problem problem = make_problem(manifest, goal);
  const auto chosen = satisfy(problem, edges_of(problem));
  return chosen ? std::optional(read_off(problem, *chosen, goal)) : std::nullopt;
}

std::set<std::string> viable_providers(const Manifest& manifest, Goal goal,
                                       const std::string& name) {
  goal.needs.push_back({{.name = name}});
  goal.decided.push_back(name);
  const Problem problem = make_problem(manifest, goal);
  const std::vector<const Edge*> edges = edges_of(problem);
  std::vector<bool> others(problem.nodes.size());
  for (NodeId id = 0; id < others.size(); ++id) {
    others[id] = problem.nodes[id].record->version_as(name) == nullptr;
  }
  std::set<std::string> viable;
  for (NodeId id = 0; id < others.size(); ++id) {
    const auto& [record, role, extra, is_ruled_out] = problem.nodes[id];
    if (others[id] || !extra.empty() || is_ruled_out) continue;
    std::vector<bool> allowed = others;
    for (NodeId each = 0; each < allowed.size(); ++each) {
      if (problem.nodes[each].record == record) allowed[each] = true;
    }
    if (satisfy(problem, edges, allowed)) viable.insert(identity_of(*record));
  }
  return viable;
}

}  // namespace envctl::solve
