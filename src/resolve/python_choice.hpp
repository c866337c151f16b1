// With no Python named, envctl chooses the first of the manifest's `pythons` for which the request
// solves and every release that has wheels at all has one.
#pragma once

#include "resolve/previous.hpp"

namespace envctl::resolve {

/// The series that the goal allows, best first. One empty one if it has a base, or names a Python
/// that the manifest does not list.
Strings python_candidates(const solve::Goal& goal, const Kept& kept, const Manifest& manifest);

/// Searches under as many of them as it takes. A conflict is the first one's.
Answer<solve::Solution> search_pythons(const Input& input, const Kept& kept,
                                       const solve::Goal& goal, Providers& providers);

}  // namespace envctl::resolve
