// Python, torch and CUDA are what everything else is built against. Other locked packages are
// merely preferred; these move only when the user asks.
#pragma once

#include "resolve/resolve.hpp"

namespace envctl::resolve {

/// The held packages of the previous lock that nothing asks to move, each pinned to its version.
std::vector<Dependency> held_pins(const Input& input);

/// Says what `lock` would replace, and how to ask for that. `cause` is why the pins cannot hold.
/// Nothing if `lock` keeps to them.
std::optional<Error> refusal_to_move(const Input& input, const std::vector<Dependency>& pins,
                                     const Lock& lock, const Error& cause);

}  // namespace envctl::resolve
