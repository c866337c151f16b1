// Plays one Python process through the loader's model: the interpreter starts, the first package
// is imported, and then each other module and library is tried on a copy of that process.
#pragma once

#include <string>
#include <vector>

#include "check/finding.hpp"
#include "check/inventory.hpp"
#include "check/loader.hpp"
#include "model/libraries.hpp"

namespace envctl::check {

/// How sure it is that something will be loaded, and so how bad its failure is.
enum class Need {
  required,
  /// No module, but built against the first package, so its own package opens it. Some come in
  /// variants of which one is meant to find its libraries, but none is meant to lack symbols.
  companion,
  optional,
  /// Nothing that is known loads it.
  stray,
};

inline Severity severity_of(Need need) {
  return need <= Need::companion ? Severity::error : Severity::warning;
}

struct Use {
  const Loaded* object;
  Need need;
  /// The declared dlopen that brought it in, and the library that made the call.
  const DlopenEdge* edge = nullptr;
  const Loaded* caller = nullptr;
};

struct Failure {
  Fault fault;
  Need need;
  Scope scope;
  const DlopenEdge* edge = nullptr;
  const Loaded* caller = nullptr;
};

struct Survey {
  const Loaded* program = nullptr;
  /// Each file that was loaded, once, with its strongest need.
  std::vector<Use> uses;
  std::vector<Failure> failures;
};

/// `built` are modules outside sys.path, such as those of a JIT cache; they are optional.
Survey survey(const Subject& subject, const Inventory& inventory, Loader& loader,
              const Strings& built);

}  // namespace envctl::check
