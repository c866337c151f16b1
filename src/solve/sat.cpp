#include "solve/sat.hpp"

// libsolv has a field named `requires`, which C++20 made a keyword.
#define requires requires_
#include <solv/pool.h>
#include <solv/repo.h>
#include <solv/solver.h>
#undef requires

#include <array>
#include <memory>

namespace envctl::solve {
namespace {

class IdQueue {
 public:
  IdQueue() { queue_init(&queue_); }
  IdQueue(const IdQueue&) = delete;
  IdQueue& operator=(const IdQueue&) = delete;
  ~IdQueue() { queue_free(&queue_); }

  void push(Id how, Id what) { queue_push2(&queue_, how, what); }
  Queue* get() { return &queue_; }

 private:
  Queue queue_{};
};

// Every edge and every set of rivals becomes a capability, provided by the nodes that it names.
class SolvPool {
 public:
  SolvPool(const Problem& problem, const std::vector<bool>& present)
      : pool_(pool_create(), pool_free), solvables_(problem.nodes.size()) {
    for (NodeId node = 0; node < present.size(); ++node) {
      if (!present[node]) continue;
      // libsolv orders candidates of different names only by their repositories' priority.
      Repo* repo = repo_create(pool_.get(), nullptr);
      repo->priority = problem.preference[node];
      solvables_[node] = repo_add_solvable(repo);
      Solvable* added = solvable(node);
      added->name = new_name();
      added->arch = ARCH_NOARCH;
      added->evr = ID_EMPTY;
    }
  }

  Id capability_of(std::span<const NodeId> providers) {
    const Id capability = new_name();
    for (const NodeId node : providers) relate(node, SOLVABLE_PROVIDES, capability);
    return capability;
  }

  void relate(NodeId node, Id relation, Id capability) {
    if (solvables_[node] != 0) solvable_add_deparray(solvable(node), relation, capability, 0);
  }

  std::optional<std::vector<bool>> install(std::span<const Id> capabilities) {
    pool_createwhatprovides(pool_.get());
    IdQueue jobs;
    for (const Id each : capabilities) jobs.push(SOLVER_INSTALL | SOLVER_SOLVABLE_PROVIDES, each);
    const std::unique_ptr<Solver, decltype(&solver_free)> solver(solver_create(pool_.get()),
                                                                 solver_free);
    if (solver_solve(solver.get(), jobs.get()) != 0) return std::nullopt;
    std::vector<bool> chosen(solvables_.size());
    for (NodeId node = 0; node < chosen.size(); ++node) {
      chosen[node] =
          solvables_[node] != 0 && solver_get_decisionlevel(solver.get(), solvables_[node]) > 0;
    }
    return chosen;
  }

 private:
  Solvable* solvable(NodeId node) { return pool_id2solvable(pool_.get(), solvables_[node]); }
  Id new_name() { return pool_str2id(pool_.get(), std::to_string(++names_).c_str(), 1); }

  std::unique_ptr<Pool, decltype(&pool_free)> pool_;
  std::vector<Id> solvables_;
  size_t names_ = 0;
};

}  // namespace

std::vector<bool> reachable(const Problem& problem, std::span<const Edge* const> edges,
                            const std::vector<bool>& allowed) {
  std::vector<bool> reached(problem.nodes.size());
  reached[Problem::kRoot] = true;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Edge* edge : edges) {
      if (edge->kind != Edge::Kind::needs || !reached[edge->from]) continue;
      for (const NodeId other : edge->others) {
        if (allowed[other] && !reached[other]) reached[other] = grew = true;
      }
    }
  }
  return reached;
}

std::optional<std::vector<bool>> satisfy(const Problem& problem,
                                         std::span<const Edge* const> edges) {
  return satisfy(problem, edges, std::vector(problem.nodes.size(), true));
}

std::optional<std::vector<bool>> satisfy(const Problem& problem, std::span<const Edge* const> edges,
                                         const std::vector<bool>& allowed) {
  const auto present = reachable(problem, edges, allowed);
  SolvPool pool(problem, present);
  for (const auto& [name, rivals] : problem.rivals) {
    if (std::ranges::count_if(rivals, [&](NodeId node) { return present[node]; }) < 2) continue;
    const Id capability = pool.capability_of(rivals);
    for (const NodeId node : rivals) pool.relate(node, SOLVABLE_CONFLICTS, capability);
  }

  std::vector<Id> wanted{pool.capability_of(std::array{Problem::kRoot})};
  std::vector<Id> wanted_by_user;
  for (const Edge* edge : edges) {
    if (!present[edge->from] || edge->kind == Edge::Kind::defers) continue;
    const Id capability = pool.capability_of(edge->others);
    const bool needs = edge->kind == Edge::Kind::needs;
    pool.relate(edge->from, needs ? SOLVABLE_REQUIRES : SOLVABLE_CONFLICTS, capability);
    const Node::Role role = problem.nodes[edge->from].role;
    if (needs && role == Node::Role::profile) wanted.push_back(capability);
    if (needs && role == Node::Role::request) wanted_by_user.push_back(capability);
  }
  wanted.insert(wanted.end(), wanted_by_user.begin(), wanted_by_user.end());

  const auto chosen = pool.install(wanted);
  // Backtracking can leave a choice that nothing needs any more.
  return chosen ? std::optional(reachable(problem, edges, *chosen)) : std::nullopt;
}

}  // namespace envctl::solve
