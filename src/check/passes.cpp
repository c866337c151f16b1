#include "check/passes.hpp"

#include "check/diagnose/context.hpp"
#include "check/jit.hpp"

namespace envctl::check {

void require_arch_of_target(Arch arch, const Target& target) {
  if (target.implied_arch().value_or(arch) == arch) return;
  throw Error("the environment is for {}, and the target is {}", arch, *target.implied_arch())
      .hint("make one for the target, with `envctl create --arch {}` on such a node",
            *target.implied_arch());
}

Report run_passes(const Subject& subject, ElfCache& elf_cache) {
  Findings findings;
  const Inventory inventory(subject, elf_cache);
  const Owners owners(subject, inventory);
  Loader loader(elf_cache, HostPaths::read(subject.arch), subject.library_path, subject.target.cpu);
  loader.apply_tunables(subject.variable("GLIBC_TUNABLES"));
  Sources sources;
  const Simulation simulation =
      simulate(subject, inventory, loader, sources, scan_jit_caches(subject, findings));

  std::set<const Failure*> explained;
  const Context context{subject,   inventory, owners,   simulation, loader,
                        elf_cache, sources,   findings, explained};
  diagnose_interpreter(context);
  diagnose_packages(context);
  diagnose_conda_files(context);
  diagnose_failures(context);
  diagnose_origins(context);
  diagnose_glibc(context);
  diagnose_page_size(context);
  diagnose_gpu_code(context, diagnose_driver(context));
  diagnose_run_time_needs(context);
  diagnose_runtime_conflicts(context);
  diagnose_module_abi(context);
  diagnose_requirements(context);
  return {findings.sorted(), simulation.uses.size(), inventory.packages().size()};
}

Report check_dead_interpreter(const Subject& subject) {
  ElfCache elf_cache(subject.arch);
  const Library* program = elf_cache.open(subject.program);
  if (program == nullptr || !elf::has_magic(program->bytes())) throw;
  Report report = run_passes(subject, elf_cache);
  if (report.ok()) throw;
  return report;
}

}  // namespace envctl::check
