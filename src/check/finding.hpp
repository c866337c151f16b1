#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace envctl::check {

enum class Kind : uint8_t {
  missing_library,
  undefined_symbol,
  symbol_version,
  cxx_abi,
  underlinked,
  shadowed_library,
  shadowed_package,
  missing_file,
  gpu_arch,
  driver,
  glibc,
  exec_stack,
  bad_elf,
  missing_variant,
  missing_tool,
  python_abi,
  module_abi,
  static_tls,
  runtime_conflict,
  unmet_requirement,
  import_failure,  ///< Seen by a trial; the check itself imports nothing.
};
inline constexpr Kind kLastKind = Kind::import_failure;

/// An error is something that will break.
enum class Severity { error, warning };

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

/// The names that scripts see: "missing-library", "error".
std::string_view kind_name(Kind kind);
std::string_view severity_name(Severity severity);

struct Finding {
  Kind kind = Kind::undefined_symbol;
  Severity severity = Severity::error;
  std::string object;  ///< The file's whole path.
  /// The normalized name of the Python distribution that owns the file, if one does.
  std::string package;
  /// What is wrong, then the evidence, a clause a line. Worded like an Error.
  Strings lines;
  std::string fix;
  /// The file's owner as people read it, "torch 2.7.0"; it may be a conda package.
  std::string label;
  /// The normalized name of the Python distribution that lacks the symbol, is the wrong release or
  /// is absent, if there is one.
  std::string culprit;
  /// The soname that is not found, if that is the fault.
  std::string missing;
  /// Marks a warning about something that will fail in ordinary use, though imports may work.
  bool urgent = false;

  /// Errors, then urgent warnings, then the others.
  int rank() const { return severity == Severity::error ? 0 : urgent ? 1 : 2; }
  std::string message() const;
};

struct Report {
  /// By rank.
  std::vector<Finding> findings;
  size_t libraries = 0;
  size_t packages = 0;

  size_t count(Severity severity) const;
  bool ok() const { return count(Severity::error) == 0; }
};

/// Gathers findings so that one cause gives one, however many files it breaks.
class Findings {
 public:
  /// Of the findings with the same kind and `cause`, the first of the worst speaks for them all.
  void add(std::string_view cause, Finding finding);
  bool has(Kind kind, const std::string& cause) const { return places_.contains({kind, cause}); }
  /// Whether a finding about `package` names this culprit.
  bool blames(std::string_view package, std::string_view culprit) const;
  std::vector<Finding> sorted() const;

 private:
  struct Group {
    Finding finding;
    std::set<std::string> objects;
  };

  std::map<std::pair<Kind, std::string>, size_t> places_;
  std::vector<Group> groups_;
};

/// "`a`, `b`, `c` and 4 more".
std::string quote_some(const Strings& items);

}  // namespace envctl::check
