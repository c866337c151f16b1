// Where a symbol that is not bound was meant to come from.
#pragma once

#include "check/diagnose/context.hpp"

namespace envctl::check {

/// An export with the same qualified name as a symbol that is missing.
struct NearMatch {
  const elf::Symbol* wanted;
  std::string_view found;
  const Loaded* library;
};

/// The closest first.
std::vector<NearMatch> near_matches(const Failure& failure);
/// A match that differs only in libstdc++'s string ABI, or null.
const NearMatch* other_string_abi(const std::vector<NearMatch>& matches);

/// The library in scope that answers to this name, or null.
const Loaded* in_scope(const Scope& scope, std::string_view name);
/// The path of a library that has the symbol, but that nothing in scope needs.
std::optional<std::string> unlinked_provider(const Context& context, const Failure& failure,
                                             const elf::Symbol& symbol);
/// The library in scope whose exports look most like the symbol, or null.
const Loaded* expected_provider(const Failure& failure, const elf::Symbol& symbol);

}  // namespace envctl::check
