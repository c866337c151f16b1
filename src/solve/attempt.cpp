#include "solve/attempt.hpp"

#include "model/marker.hpp"
#include "solve/platform.hpp"
#include "solve/sat.hpp"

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
  for (const Gpu gpu : lock.target.gpus) keep_newer(lock.least_driver, first_driver_for(gpu));
  // The target's own word beats the table's.
  if (lock.target.driver) lock.least_driver = std::min(*lock.least_driver, *lock.target.driver);
}

Solution read_off(const Problem& problem, const std::vector<bool>& chosen, const Request& request) {
  std::map<const Record*, Strings> extras;
  Version python;
  for (NodeId id = 0; id < chosen.size(); ++id) {
    const Node& node = problem.nodes[id];
    if (!chosen[id] || node.role != Node::Role::package) continue;
    extras[node.record].push_back(node.extra);
    if (const Version* version = node.record->version_as("python")) python = *version;
  }

  Solution solution{.lock = {.target = request.target, .builds = request.builds}};
  for (const auto& [record, active] : extras) {
    std::erase_if(solution.lock.packages.emplace_back(*record).depends,
                  [&](const Dependency& each) {
                    return std::ranges::none_of(active, [&](const std::string& extra) {
                      return marker_holds(each.requirement.marker, python, extra);
                    });
                  });
  }
  std::ranges::sort(solution.lock.packages, {}, &Record::key);
  note_floors(solution.lock);

  for (const Edge& edge : problem.edges) {
    if (edge.kind != Edge::Kind::defers || !chosen[edge.from]) continue;
    Requirement wanted = edge.dependency->requirement;
    if (!marker_holds(wanted.marker, python, problem.nodes[edge.from].extra)) continue;
    wanted.marker.clear();
    solution.unresolved.push_back(std::move(wanted));
  }
  return solution;
}

}  // namespace

std::optional<Solution> attempt(const Manifest& manifest, const Request& request) {
  const Problem problem = make_problem(manifest, request);
  std::vector<const Edge*> edges;
  edges.reserve(problem.edges.size());
  for (const Edge& edge : problem.edges) edges.push_back(&edge);
  const auto chosen = satisfy(problem, edges);
  return chosen ? std::optional(read_off(problem, *chosen, request)) : std::nullopt;
}

}  // namespace envctl::solve
