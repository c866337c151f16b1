// What a request gets if it can: its wishes, and the ranges that the rules prefer.
#pragma once

#include "resolve/previous.hpp"

namespace envctl::resolve {

/// Solves the goal with as many of them as can be had. The notices say what was left out, and why.
Answer<solve::Solution> solve_with_wishes(const Input& input, const Kept& kept,
                                          const solve::Goal& goal, Providers& providers);

}  // namespace envctl::resolve
