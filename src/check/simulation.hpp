// Plays one Python process through the loader's model: the interpreter starts, the first package
// is imported, and then each other module and library is tried on a copy of that process.
#pragma once

#include <vector>

#include "check/sources.hpp"
#include "check/variants.hpp"

namespace envctl::check {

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
  /// The variant family that it speaks for, of which no build links.
  std::vector<Root> family;
  /// The module after which alone it happens.
  const Loaded* after = nullptr;
};

struct Simulation {
  /// After the first package's import. It has no program if the interpreter cannot be loaded.
  Process process;
  /// Each file that was loaded, once, with its strongest need.
  std::vector<Use> uses;
  std::vector<Failure> failures;
  std::vector<MissingVariant> missing_variants;
};

/// `built` are modules outside sys.path, such as those of a JIT cache; they are optional.
Simulation simulate(const Subject& subject, const Inventory& inventory, Loader& loader,
                    Sources& sources, const Strings& built);

}  // namespace envctl::check
