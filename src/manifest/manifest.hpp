#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "manifest/checkout.hpp"
#include "manifest/record_table.hpp"
#include "manifest/selftest.hpp"
#include "spec/target.hpp"

namespace envctl {

/// A package that is taken where the target and the rest of the request allow it.
struct Wish {
  Requirement requirement;
  /// If set, it is wished for only by a request that names this package.
  std::string when;
  std::string otherwise;  ///< What to tell the user who goes without.
};

/// A named request, such as `cpu` or `megatron`.
struct Profile {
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

/// The names that have a role in resolution; manifests/stack.toml explains each list.
struct StackNames {
  Strings stack;
  Strings held;
  Strings family;
  Strings followers;
  Strings pythons;
  StringMap found_as;
  StringMap conda_names;
  std::vector<Strings> interchangeable;
  // Globs.
  Strings guarded;
  Strings on_demand;
  Strings measured;
  Strings shared_sonames;
  Strings installers;
  std::map<std::string, Strings> one_copy;
  std::map<std::string, Strings> brings;

  void add(const Toml& file);
  /// Whether one of the `present` packages brings this one.
  bool is_brought(const std::string& name, const Strings& present) const;
};

/// Where in a manifest's directory the records of an architecture lie: `packages`, or
/// `aarch64/packages`.
std::string records_folder(Arch arch);

/// The catalogue that the solver chooses from: manifests/, and the user's own directories.
class Manifest {
 public:
  /// The built-in manifest and then each directory; a later record, profile or self-test replaces
  /// its namesake. It has only the records that suit the architecture.
  static Manifest load(Arch arch, std::span<const Path> folders = {});

  Arch arch() const { return records_.arch(); }

  /// Adds one file's tables. Its paths are relative to `folder`.
  void add(const Toml& file, const Path& folder = {});
  void add(Record record) { records_.add(std::move(record)); }

  // The records that these return have the rules applied, and live as long as the manifest.

  /// Those that have this name, provide it or stand in for it. A filter spares the reading of
  /// others, and may still let them through.
  std::span<const Record* const> offering(std::string_view name,
                                          const RecordFilter& filter = {}) const {
    return records_.offering(name, rules_, filter);
  }
  /// The manifest's own record with the same identity, or null.
  const Record* find(const Record& record) const;
  /// Whether a record comes from a directory of the user's, and not from manifests/.
  bool is_from_site(const Record& record) const { return site_files_.contains(record.file); }
  std::vector<const Record*> records() const { return records_.all(true, rules_); }
  std::vector<const Record*> records_but_conda() const { return records_.all(false, rules_); }

  /// The Python package of the manifest that a name is most likely a misspelling of.
  std::optional<std::string> likely_meant(std::string_view name) const;

  void apply_rules(Record& record) const;
  /// The ranges that the rules would like other packages to be in, beside this one.
  std::vector<Dependency> preferences_of(const Record& record) const;
  /// The wishes of a request, the most needed first. `profile` may be null.
  std::vector<Wish> wishes_of(const Profile* profile,
                              const std::vector<Requirement>& packages) const;

  /// Throws for an unknown name, suggesting the nearest.
  const Profile& profile(std::string_view name) const;
  /// Whether a package or capability is part of the stack, which is chosen by facts about binaries.
  bool guards(std::string_view name) const;
  bool guards(const Record& record) const;
  /// Whether it is a built-in wheel outside the stack, for which any other release would do.
  bool is_mere_preference(const Record& record) const {
    return record.source() == Source::pypi && !record.recipe && !record.outside &&
           !is_from_site(record) && !guards(record);
  }
  /// Whether an index may supply a release of this name that the manifest lacks. PyPI's `apex` and
  /// `nccl` are strangers.
  bool is_on_indexes(std::string_view name) const;

  StackNames names;
  std::vector<Profile> profiles;
  std::vector<Statement> statements;
  std::vector<SelfTest> selftests;
  std::vector<Checkout> checkouts;

 private:
  std::vector<Rule> rules_;
  std::vector<Wish> wishes_;
  std::set<std::string> site_files_;
  mutable RecordTable records_;
};

}  // namespace envctl
