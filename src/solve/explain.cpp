// libsolv's own proof of a conflict is whichever one its search met, and often runs through dozens
// of packages. We look for a minimal one instead (Junker's QuickXplain), over statements of the
// form "the versions of A need B", preferring those near the request and those that come with a
// reason.
#include "solve/explain.hpp"

#include "solve/sat.hpp"

namespace envctl::solve {
namespace {

using Edges = std::vector<const Edge*>;
using Role = Node::Role;

Edges joined(Edges edges, std::span<const Edges> statements) {
  for (const Edges& each : statements) edges.insert(edges.end(), each.begin(), each.end());
  return edges;
}

// The fewest of `statements` that cannot hold together with `background`, given that all cannot.
std::vector<Edges> narrow(const Problem& problem, const Edges& background, bool background_grew,
                          std::span<const Edges> statements) {
  if (background_grew && !satisfy(problem, background)) return {};
  if (statements.size() <= 1) return {statements.begin(), statements.end()};
  const auto better = statements.first(statements.size() / 2);
  const auto worse = statements.subspan(statements.size() / 2);
  const auto from_worse = narrow(problem, joined(background, better), true, worse);
  auto core = narrow(problem, joined(background, from_worse), !from_worse.empty(), better);
  core.insert(core.end(), from_worse.begin(), from_worse.end());
  return core;
}

std::vector<Edges> statements_of(const Problem& problem) {
  std::vector<Edges> statements;
  std::map<std::tuple<std::string, std::string, Edge::Kind, bool>, size_t> places;
  for (const Edge& edge : problem.edges) {
    if (edge.structural || edge.kind == Edge::Kind::defers) continue;
    const Node& from = problem.nodes[edge.from];
    const Requirement& wanted = edge.dependency->requirement;
    const auto [place, added] = places.try_emplace(
        {from.record->key(), from.role == Role::package ? wanted.name : wanted.str(), edge.kind,
         edge.dependency->reason.empty()},
        statements.size());
    if (added) statements.emplace_back();
    statements[place->second].push_back(&edge);
  }
  std::ranges::stable_partition(statements, [&](const Edges& statement) {
    const Edge& edge = *statement.front();
    return problem.nodes[edge.from].role != Role::package || !edge.dependency->reason.empty() ||
           edge.others.empty();
  });
  return statements;
}

std::string list_versions(const std::set<Version>& versions, size_t most) {
  if (versions.size() > most) {
    return fmt::format("{} to {}", versions.begin()->str(), versions.rbegin()->str());
  }
  return fmt::format("{}",
                     fmt::join(to_strings(std::vector(versions.begin(), versions.end())), ", "));
}

class Narrator {
 public:
  Narrator(const Problem& problem, const Edges& core)
      : problem_(problem),
        involved_(reachable(problem, core, std::vector(problem.nodes.size(), true))) {}

  Conflict tell(std::vector<Edges> statements) && {
    for (Edges& statement : statements) {
      std::erase_if(statement, [&](const Edge* edge) { return !involved_[edge->from]; });
    }
    std::erase_if(statements, [](const Edges& statement) { return statement.empty(); });
    std::ranges::stable_sort(statements, {}, [](const Edges& each) { return each.front()->from; });
    for (const Edges& statement : statements) tell_statement(statement);
    for (const Edges& statement : statements) tell_what_there_is(statement);
    if (!has_cause_) tell_rivals();
    return std::move(conflict_);
  }

 private:
  void say(std::string line) {
    if (!contains(conflict_.lines, line)) conflict_.lines.push_back(std::move(line));
  }

  static std::string predicate(const Edge& edge) {
    const auto& [wanted, reason] = *edge.dependency;
    if (edge.self_described) return reason;
    if (wanted.versions.str() == "<0")
      return fmt::format("cannot go with {}: {}", wanted.name, reason);
    return fmt::format("{} {}{}{}", edge.kind == Edge::Kind::needs ? "needs" : "works only with",
                       wanted.str(), reason.empty() ? "" : ": ", reason);
  }

  void tell_statement(const Edges& statement) {
    const Edge& first = *statement.front();
    const Node& from = problem_.nodes[first.from];
    conflict_.names.insert(first.dependency->requirement.name);
    has_cause_ |= first.self_described && from.role == Role::package;
    if (from.role == Role::request) {
      if (!first.self_described) conflict_.requested.push_back(first.dependency->requirement);
      say(first.self_described ? predicate(first)
                               : "you ask for " + first.dependency->requirement.str());
      return;
    }
    if (from.role == Role::profile) {
      say(fmt::format("the {} {}", from.record->name, predicate(first)));
      return;
    }
    std::map<std::string, std::set<Version>> versions;
    for (const Edge* edge : statement) {
      versions[predicate(*edge)].insert(problem_.nodes[edge->from].record->version);
    }
    for (const auto& [text, those] : versions) {
      say(fmt::format("{} {} {}", from.record->name, list_versions(those, 3), text));
    }
  }

  void tell_what_there_is(const Edges& statement) {
    for (const Edge* edge : statement) {
      if (edge->self_described) continue;
      const Requirement& wanted = edge->dependency->requirement;
      bool told = false;
      for (NodeId id = 0; id < involved_.size(); ++id) {
        const auto& [record, role, extra] = problem_.nodes[id];
        const Version* version = involved_[id] ? record->version_as(wanted.name) : nullptr;
        if (version == nullptr || record->satisfies(wanted)) continue;
        has_cause_ = told = true;
        if (role == Role::target) {
          say("but the target has " + record->label());
        } else if (role == Role::package && record->key() != wanted.name) {
          say(fmt::format("but {} gives {} {}", record->label(), wanted.name, version->str()));
        }
      }
      if (!told && edge->kind == Edge::Kind::needs && edge->others.empty())
        tell_absence(wanted.name);
    }
  }

  void tell_absence(const std::string& name) {
    has_cause_ = true;
    conflict_.unavailable.insert(name);
    std::set<Version> versions;
    if (const auto offered = problem_.offers.find(name); offered != problem_.offers.end()) {
      for (const Record* record : offered->second) {
        if (const Version* version = record->version_as(name)) versions.insert(*version);
      }
    }
    say(versions.empty()
            ? fmt::format("but nothing provides {}", name)
            : fmt::format("but the manifest has only {} {}", name, list_versions(versions, 16)));
  }

  void tell_rivals() {
    std::set<std::set<std::string>> told;
    for (const auto& [name, rivals] : problem_.rivals) {
      std::set<std::string> owners;
      for (const NodeId id : rivals) {
        if (involved_[id]) owners.insert(problem_.nodes[id].record->key());
      }
      if (owners.size() < 2 || !told.insert(owners).second) continue;
      say(fmt::format("but only one of {} may provide {}", fmt::join(owners, " and "), name));
    }
  }

  const Problem& problem_;
  std::vector<bool> involved_;
  bool has_cause_ = false;
  Conflict conflict_;
};

}  // namespace

Conflict explain(const Problem& problem) {
  Edges background;
  for (const Edge& edge : problem.edges) {
    if (edge.structural) background.push_back(&edge);
  }
  std::vector<Edges> core = narrow(problem, background, false, statements_of(problem));
  return Narrator(problem, joined(background, core)).tell(core);
}

}  // namespace envctl::solve
