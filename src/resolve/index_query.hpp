// What an index's resolver is told: the whole request, every range that is known to bind, and the
// releases that envctl already has. So a package can decide torch, within what the target runs.
#pragma once

#include <vector>

#include "resolve/previous.hpp"

namespace envctl::resolve {

struct Question {
  IndexQuery query;
  /// The record behind each of `query.known`.
  std::vector<const Record*> known;

  /// The record behind a known release that was chosen.
  const Record& record_of(const Capability& chosen) const;
};

struct QuestionInput {
  const Input& input;
  const Kept& kept;
  /// With the search's limits, and all that has been found on conda-forge or by its place.
  const solve::Goal& goal;
  const solve::Solution& outline;
  /// Needs that only showed once packages were chosen, such as an sdist's build requirements.
  const std::vector<Requirement>& needs;
  /// By name, the `identity_of` the known releases that the target can run, where worked out.
  const std::map<std::string, std::set<std::string>>& viable;
};

/// The result points into the manifest and the goal.
Question make_question(const QuestionInput& from);

/// The newest glibc that the environment's programs can count on.
Version usable_glibc(const solve::Goal& goal, const Manifest& manifest);

}  // namespace envctl::resolve
