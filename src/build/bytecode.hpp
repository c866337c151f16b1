// Bytecode is compiled once for a package and a Python, and kept in the store as an entry of its
// own.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "spec/version.hpp"
#include "store/store.hpp"

namespace envctl::build {

inline std::string bytecode_key(const store::Entry& source, const Version& python) {
  return fmt::format("{}.py{}", source.key, python.leading(2));
}

/// For each of `sources`, the entry with `DIR/__pycache__/X.TAG.pyc` for its `DIR/X.py`; none where
/// the source is null or has no Python file. `interpreter` is called, once, only if something must
/// be compiled.
std::vector<std::optional<store::Entry>> bytecode_for(const store::Store& store,
                                                      std::span<const store::Entry* const> sources,
                                                      const Version& python,
                                                      const std::function<Path()>& interpreter,
                                                      Reporter& reporter);

}  // namespace envctl::build
