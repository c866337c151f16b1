#pragma once

#include <optional>
#include <string>
#include <vector>

#include "manifest/record.hpp"

namespace envctl {

/// What a curator knows of some records that neither their metadata nor their binaries show.
class Rule {
 public:
  static Rule read(const Toml& table);

  /// Adds the rule's facts to a record that it matches.
  void apply(Record& record) const;
  /// Its `prefers`, if it matches.
  std::vector<Dependency> preferences_of(const Record& record) const;
  /// The names that it may make a record provide, given the names that the record has.
  Strings may_provide(const Strings& names) const;

 private:
  const Version* matched_version(const Record& record) const;
  Dependency dependency_for(const std::string& spec, const Version& version) const;

  Strings names_;  // Globs on the record's key, or on a capability that it provides.
  Specifier versions_;
  std::string build_;
  std::string file_;
  Strings locals_;  // Globs on what follows the `+` of its version.
  Strings sources_;

  std::string reason_;
  // These four may hold {version}, {major} and {minor}.
  Strings depends_;
  Strings constrains_;
  Strings prefers_;
  Strings provides_;
  Strings drop_;
  Strings ignore_;
  std::string notice_;
  bool on_request_ = false;
  std::optional<Layout> layout_;
  std::string place_;
};

}  // namespace envctl
