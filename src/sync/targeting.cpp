#include "sync/targeting.hpp"

#include "host/probe.hpp"

namespace envctl::sync {
namespace {

// Only what was probed is remembered: what was stated and since removed is meant to be forgotten.
bool was_probed(const Lock& lock) {
  return !lock.target.gpus.empty() && !lock.request.has(Request::Kind::driver);
}

}  // namespace

Arch choose_arch(const Target& stated, const std::optional<Lock>& old) {
  const bool remembers = old && !old->request.has(Request::Kind::arch);
  return stated.implied_arch().value_or(remembers ? old->arch() : kHostArch);
}

Target choose_target(const Target& stated, const Profile* profile, const std::optional<Lock>& old,
                     bool reprobe) {
  const Arch arch = choose_arch(stated, old);
  // This node, and an old lock, say nothing of the other architecture's nodes.
  Target target = arch == kHostArch ? host::probe_target() : Target{.arch = arch};
  const bool has_old = old && old->arch() == arch;
  if (has_old && was_probed(*old) && (!reprobe || target.gpus.empty())) {
    target.override_with({.gpus = old->target.gpus,
                          .gpu_models = old->target.gpu_models,
                          .driver = old->target.driver});
  }
  if (has_old && !reprobe) target.override_with({.cpu = old->target.cpu});

  Target wanted = stated;
  if (wanted.gpus.empty() && profile != nullptr) wanted.gpus = profile->gpus;
  // This node's driver says nothing of nodes that have other GPUs.
  if (!std::ranges::includes(target.gpus, wanted.gpus)) target.driver.reset();
  if (wanted.gpus == target.gpus && wanted.gpu_models.empty()) wanted.gpus.clear();
  target.override_with(wanted);
  return target;
}

Target target_to_record(const Lock& lock, const Target& stated) {
  Target target = lock.version_of("cuda") ? lock.target : stated;
  target.arch = lock.arch() == Arch::x86_64 ? std::nullopt : lock.target.arch;
  target.glibc = stated.glibc;
  const bool compiles =
      std::ranges::any_of(lock.packages, [](const Record& r) { return r.recipe.has_value(); });
  target.cpu = compiles ? lock.target.cpu : stated.cpu;
  return target;
}

}  // namespace envctl::sync
