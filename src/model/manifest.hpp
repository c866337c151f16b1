#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/record.hpp"
#include "model/rule.hpp"
#include "model/selftest.hpp"
#include "model/target.hpp"

namespace envctl {

inline constexpr uint64_t kManifestFormat = 1;

/// A named request, such as `cpu` or `megatron`.
struct Profile {
  /// A package that is taken where the target allows it.
  struct Wish {
    Requirement requirement;
    std::string otherwise;  ///< What to tell the user who goes without.
  };

  std::string name;
  std::string summary;
  std::vector<Dependency> depends;
  std::vector<Dependency> constrains;
  std::vector<Capability> provides;
  std::vector<Wish> wishes;
  /// The GPUs that it is made for, unless others are stated.
  std::vector<Gpu> gpus;
  /// The targets for which `manifest check` proves that it solves.
  std::vector<Target> proofs;
  Evidence evidence = Evidence::solved;
  std::string notice;
};

/// A fact that a package states in one of its own files, such as torch's CUDA release.
struct Statement {
  std::string package;
  std::string file;   ///< Relative to site-packages.
  std::string label;  ///< The line starts with this, and its first quoted text is `{version}`.
  std::string depends;
  std::string reason;
};

/// The catalogue that the solver chooses from: manifests/, and the user's own folders.
struct Manifest {
  /// With the rules applied.
  std::vector<Record> records;
  std::vector<Rule> rules;
  std::vector<Profile> profiles;
  std::vector<Statement> statements;
  std::vector<SelfTest> selftests;
  /// The names that make up "the stack" in reports, in order.
  Strings stack;
  /// Globs for further packages that only the solver may choose, never pip.
  Strings guarded;
  /// Globs for sonames that several packages may carry.
  Strings shared_sonames;

  /// The built-in manifest and then each folder; a later record, profile or self-test replaces its
  /// namesake.
  static Manifest load(std::span<const Path> folders = {});

  /// The built-in `stack`, without the cost of loading the rest.
  static Strings stack_names();
  static Strings held_names();

  /// Adds one file's tables. Rules take effect through `apply_rules`.
  void add(const Toml& file);
  void apply_rules(Record& record) const;

  /// Throws for an unknown name, suggesting the nearest.
  const Profile& profile(std::string_view name) const;
  /// Whether a package or capability is part of the stack, which pip may not touch.
  bool guards(std::string_view name) const;
  bool guards(const Record& record) const;
};

/// True if two records describe one thing, so that the later replaces the earlier.
bool same_identity(const Record& a, const Record& b);

}  // namespace envctl
