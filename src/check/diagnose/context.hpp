// The passes that turn a simulation into findings. Each is one file, and they run in this order.
#pragma once

#include <set>

#include "check/advice.hpp"
#include "check/owners.hpp"
#include "check/simulation.hpp"

namespace envctl::check {

struct Context {
  const Subject& subject;
  const Inventory& inventory;
  const Owners& owners;
  const Simulation& simulation;
  Loader& loader;
  ElfCache& elf_cache;
  Sources& sources;
  Findings& findings;
  /// The failures whose cause an earlier pass has reported.
  std::set<const Failure*>& explained;

  bool is_installed(const Loaded& object) const { return inventory.binary(object.file) != nullptr; }
  /// Adds a finding about a loaded object; see `Findings::add` for `cause`.
  void report(Kind kind, std::string_view cause, Need need, const Loaded& object, Strings lines,
              std::string fix) const {
    findings.add(cause, owners.finding(kind, need, object, std::move(lines), std::move(fix)));
  }
  /// Marks the failures for lack of this file as explained. True if one of them is an error.
  bool explain_by_loss_of(std::string_view file) const;
};

/// Another installation's libpython, and packages that were installed for another Python.
void diagnose_interpreter(const Context& context);
/// Files that a package lists but that are gone, and packages that others hide.
void diagnose_packages(const Context& context);
/// Files that `conda-meta` lists but that are gone.
void diagnose_conda_files(const Context& context);
/// Why each load failed.
void diagnose_failures(const Context& context);
/// Libraries that load, but from the wrong place.
void diagnose_origins(const Context& context);
/// What the target's glibc lacks or forbids.
void diagnose_glibc(const Context& context);
/// Arm binaries that a kernel with 64 KiB pages cannot map.
void diagnose_page_size(const Context& context);
/// The driver. Returns the version of it that the process gets.
std::optional<Version> diagnose_driver(const Context& context);
/// GPU code against the target's GPUs.
void diagnose_gpu_code(const Context& context, const std::optional<Version>& driver);
/// The builds, GPU libraries and programs that packages look for at run time.
void diagnose_run_time_needs(const Context& context);
/// Runtimes, such as OpenMP's, that cannot share a process.
void diagnose_runtime_conflicts(const Context& context);
/// Modules that were compiled for an earlier ABI of a package, such as NumPy 1.
void diagnose_module_abi(const Context& context);
/// `Requires-Dist` that is not met, unless a finding names both packages already.
void diagnose_requirements(const Context& context);

/// The cause of a failure of type `missing_library`.
void explain_missing_library(const Context& context, const Failure& failure);
/// The cause of a failure of type `undefined_symbols` or `missing_version`.
void explain_symbols(const Context& context, const Failure& failure);
/// Adds a finding about a failure, with what follows from it if it is a plugin's.
void report_failure(const Context& context, const Failure& failure, std::string_view cause,
                    Finding finding);
/// Reports that `winner` was loaded where the environment's `copy` would have done.
void report_shadowing(const Context& context, const Failure& failure, const Loaded& winner,
                      const Binary& copy, Strings lines);

/// Whether the target's nodes will have this very file, rather than their own build of it.
bool goes_to_target(const Context& context, const Loaded& object);
/// The glibc release that a symbol version such as GLIBC_2.34 stands for.
std::optional<Version> glibc_release_of(std::string_view version);

}  // namespace envctl::check
