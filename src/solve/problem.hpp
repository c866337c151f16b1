// A request as a graph: candidates, and the conditions that choosing each one brings. Versions,
// markers, extras and measured facts are all settled here, so that libsolv sees plain relations and
// each relation can be put into words.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "solve/candidates.hpp"

namespace envctl::solve {

using NodeId = size_t;

/// Something that can be chosen: a record, or one extra of a record.
struct Node {
  enum class Role { request, profile, target, package };

  const Record* record;
  Role role = Role::package;
  std::string extra;
  /// It has one edge, which cannot hold.
  bool is_ruled_out = false;
};

struct Edge {
  enum class Kind {
    needs,     ///< One of `others` must be chosen with `from`.
    excludes,  ///< None of `others` may be.
    defers,    ///< Left to a provider; no condition.
  };

  NodeId from;
  Kind kind;
  const Dependency* dependency;
  std::vector<NodeId> others;
  /// Follows from what the nodes are, and so is never part of an explanation.
  bool structural = false;
  /// The dependency's reason is the whole statement, as in "has no code for sm_120".
  bool self_described = false;
};

struct Problem {
  static constexpr NodeId kRoot = 0;

  /// Only what the request can reach, nearest first.
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  /// For each name and soname that several nodes have, those nodes; at most one may be chosen.
  std::map<std::string, std::vector<NodeId>> rivals;
  /// Higher is better, by node.
  std::vector<int> preference;
  /// Every candidate for each name that a need has none for.
  Offers offers;

  // What the graph points to that neither the manifest nor the request holds.
  std::deque<Record> made_records;
  std::deque<Dependency> made_dependencies;
};

/// A package's dependency as the goal's overrides have it; nothing if they leave it alone.
std::optional<Dependency> overridden(const Dependency& dependency, const Goal& goal,
                                     const Version& python);

/// The result points into both arguments.
Problem make_problem(const Manifest& manifest, const Goal& goal);

}  // namespace envctl::solve
