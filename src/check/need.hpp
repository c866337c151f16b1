#pragma once

#include "check/finding.hpp"

namespace envctl::check {

/// How sure it is that something will be loaded, and so how bad its failure is.
enum class Need {
  required,
  /// No module, but built against the first package, so its own package opens it. It may be meant
  /// to do without its libraries, but never to lack symbols.
  extension,
  /// Its package imports without it, but opens it in ordinary use.
  expected,
  optional,
  /// Nothing that is known loads it.
  unused,
};

inline Severity severity_of(Need need) {
  return need <= Need::extension ? Severity::error : Severity::warning;
}

}  // namespace envctl::check
