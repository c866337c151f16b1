#pragma once

#include "check/elf_cache.hpp"
#include "check/finding.hpp"
#include "check/subject.hpp"

namespace envctl::check {

/// Throws if the target is of another architecture.
void require_arch_of_target(Arch arch, const Target& target);

/// Runs every pass. `elf_cache` is left with each path that was tried.
Report run_passes(const Subject& subject, ElfCache& elf_cache);

/// A venv whose Python starts through the launcher of `generation`.
Report check_venv_over(const Path& generation, const Path& interpreter, const Target& target,
                       const Variables& variables);

/// For an interpreter that failed to run: the findings that say why, if the fault is in its
/// libraries. Otherwise the error that is being handled goes on.
Report check_dead_interpreter(const Subject& subject);

}  // namespace envctl::check
