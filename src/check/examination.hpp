// The passes that turn a survey into findings. Each is one file.
#pragma once

#include "check/finding.hpp"
#include "check/owners.hpp"
#include "check/survey.hpp"

namespace envctl::check {

struct Examination {
  const Subject& subject;
  const Inventory& inventory;
  const Owners& owners;
  const Survey& survey;
  const HostPaths& host;
  Shelf& shelf;
  Findings& findings;

  bool is_installed(const Loaded& object) const { return inventory.binary(object.file) != nullptr; }
};

/// Files that a package lists but that are gone, and packages that others hide.
void examine_packages(const Examination& exam);
/// Why each load failed. It follows `examine_packages`, whose findings may be the cause.
void examine_failures(const Examination& exam);
/// Libraries that load, but from the wrong place.
void examine_origins(const Examination& exam);
/// What the target's glibc lacks or forbids.
void examine_glibc(const Examination& exam);
/// The driver, and GPU code against the target's GPUs.
void examine_gpu(const Examination& exam);

/// The cause of a failure of type `undefined_symbols` or `missing_version`.
void explain_symbols(const Examination& exam, const Failure& failure);
/// Adds a finding about a failure, with what follows from it if it is a plugin's.
void report_failure(const Examination& exam, const Failure& failure, std::string_view cause,
                    Finding finding);
/// Reports that `winner` was loaded where the environment's `rival` would have done.
void report_shadowing(const Examination& exam, const Failure& failure, const Loaded& winner,
                      const Binary& rival, Strings lines);

/// Whether the target's nodes will have this very file, rather than their own build of it.
bool goes_to_target(const Examination& exam, const Loaded& object);
/// The glibc release that a symbol version such as GLIBC_2.34 stands for.
std::optional<Version> glibc_release_of(std::string_view version);

}  // namespace envctl::check
