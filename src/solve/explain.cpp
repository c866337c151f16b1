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

class ConflictFormatter {
 public:
  ConflictFormatter(const Problem& problem, const Edges& core)
      : problem_(problem),
        involved_(reachable(problem, core, std::vector(problem.nodes.size(), true))) {}

  Explanation tell(std::vector<Edges> statements) && {
    for (Edges& statement : statements) {
      std::erase_if(statement, [&](const Edge* edge) { return !involved_[edge->from]; });
    }
    std::erase_if(statements, [](const Edges& statement) { return statement.empty(); });
    std::ranges::stable_sort(statements, {}, [](const Edges& each) { return each.front()->from; });
    for (const Edges& statement : statements) tell_statement(statement);
    for (const Edges& statement : statements) tell_what_there_is(statement);
    tell_rivals();
    return std::move(conflict_);
  }

 private:
  void say(std::string line) {
    if (!contains(conflict_.lines, line)) conflict_.lines.push_back(std::move(line));
  }

  // Markers are left out: those that matter here hold.
  static std::string wanted_by(const Edge& edge) {
    Requirement wanted = edge.dependency->requirement;
    wanted.marker.clear();
    return wanted.str();
  }

  static std::string predicate(const Edge& edge, std::string_view wanted, bool plural = false) {
    const auto& [requirement, reason, scope] = *edge.dependency;
    if (edge.self_described) return reason;
    const std::string because = reason.empty() ? "" : ": " + reason;
    if (requirement.versions.str() == "<0") {
      return fmt::format("cannot go with {}{}", requirement.name, because);
    }
    const bool needs = edge.kind == Edge::Kind::needs;
    return fmt::format("{}{} {}{}{}", needs ? "need" : "work", plural ? "" : "s",
                       needs ? "" : "only with ", wanted, because);
  }

  // One line for each different demand, or one for them all where there are many.
  void tell_versions(const Edges& statement) {
    struct Demand {
      const Edge* edge;
      std::set<Version> versions;
    };
    std::map<std::string, Demand> by_text;
    std::set<Version> all;
    for (const Edge* edge : statement) {
      Demand& demand = by_text[predicate(*edge, wanted_by(*edge))];
      demand.edge = edge;
      demand.versions.insert(*all.insert(problem_.nodes[edge->from].record->version).first);
    }
    std::vector<Demand> demands;
    demands.reserve(by_text.size());
    for (const auto& [text, demand] : by_text) demands.push_back(demand);
    std::ranges::sort(demands, {}, [](const Demand& each) { return *each.versions.begin(); });

    const auto tell = [&](const std::set<Version>& versions, const Edge& edge,
                          const std::string& wanted) {
      say(fmt::format("{} {} {}", problem_.nodes[edge.from].record->name,
                      list_versions(versions, 3), predicate(edge, wanted, versions.size() > 1)));
    };
    if (demands.size() > 2) {
      const Edge& oldest = *demands.front().edge;
      tell(all, oldest,
           fmt::format("{} to {}", wanted_by(oldest), wanted_by(*demands.back().edge)));
      return;
    }
    for (const auto& [edge, versions] : demands) tell(versions, *edge, wanted_by(*edge));
  }

  void tell_statement(const Edges& statement) {
    const Edge& first = *statement.front();
    const Node& from = problem_.nodes[first.from];
    conflict_.names.insert(first.dependency->requirement.name);
    if (from.role == Role::request && !first.self_described && !first.dependency->reason.empty()) {
      say("the environment " + predicate(first, wanted_by(first)));
      return;
    }
    if (from.role == Role::request) {
      if (!first.self_described) conflict_.requested.push_back(first.dependency->requirement);
      say(first.self_described ? predicate(first, wanted_by(first))
                               : "you ask for " + first.dependency->requirement.str());
      return;
    }
    if (from.role == Role::profile) {
      say(fmt::format("the {} {}", from.record->name, predicate(first, wanted_by(first))));
      return;
    }
    for (const Edge* edge : statement) {
      const auto& [record, role, extra, is_ruled_out] = problem_.nodes[edge->from];
      if (record->source() == Source::group || is_ruled_out) continue;
      conflict_.causes.push_back({record, *edge->dependency, edge->kind == Edge::Kind::needs});
    }
    tell_versions(statement);
  }

  void tell_what_there_is(const Edges& statement) {
    for (const Edge* edge : statement) {
      if (edge->self_described) continue;
      const Requirement& wanted = edge->dependency->requirement;
      bool told = false;
      for (NodeId id = 0; id < involved_.size(); ++id) {
        const auto& [record, role, extra, is_ruled_out] = problem_.nodes[id];
        const Version* version = involved_[id] ? record->version_as(wanted.name) : nullptr;
        if (version == nullptr || record->satisfies(wanted)) continue;
        told = true;
        if (role == Role::target) {
          say("but the target has " + record->label());
        } else if (role == Role::package && record->name != wanted.name &&
                   record->key() != wanted.name) {
          say(fmt::format("but {} gives {} {}", record->label(), wanted.name, version->str()));
        }
      }
      if (!told && edge->kind == Edge::Kind::needs && edge->others.empty())
        tell_absence(*edge->dependency);
    }
  }

  void tell_absence(const Dependency& dependency) {
    const std::string& name = dependency.requirement.name;
    conflict_.unavailable.insert(name);
    std::set<Version> versions;
    if (const auto offered = problem_.offers.find(name); offered != problem_.offers.end()) {
      for (const Record* record : offered->second) {
        if (const Version* version = record->version_as(name)) versions.insert(*version);
      }
    }
    if (versions.empty() && !dependency.reason.empty()) return;  // The reason has said it.
    say(versions.empty()
            ? fmt::format("but nothing provides {}", name)
            : fmt::format("but the manifest has only {} {}", name, list_versions(versions, 16)));
  }

  bool shares_asked_name(const std::vector<NodeId>& rivals) const {
    return std::ranges::any_of(conflict_.names, [&](const std::string& name) {
      return std::ranges::all_of(rivals, [&](NodeId id) {
        return !involved_[id] || problem_.nodes[id].record->version_as(name) != nullptr;
      });
    });
  }

  void tell_rivals() {
    std::set<std::set<std::string>> told;
    for (const auto& [name, rivals] : problem_.rivals) {
      std::set<std::string> owners;
      for (const NodeId id : rivals) {
        if (involved_[id]) owners.insert(problem_.nodes[id].record->key());
      }
      // Several providers of a name that is asked for are alternatives, and no cause.
      if (owners.size() < 2 || shares_asked_name(rivals) || !told.insert(owners).second) continue;
      say(fmt::format("but only one of {} may provide {}", fmt::join(owners, " and "), name));
    }
  }

  const Problem& problem_;
  std::vector<bool> involved_;
  Explanation conflict_;
};

}  // namespace

Explanation explain(const Problem& problem) {
  Edges background;
  for (const Edge& edge : problem.edges) {
    if (edge.structural) background.push_back(&edge);
  }
  std::vector<Edges> core = narrow(problem, background, false, statements_of(problem));
  return ConflictFormatter(problem, joined(background, core)).tell(core);
}

}  // namespace envctl::solve
