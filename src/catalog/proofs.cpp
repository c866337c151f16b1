#include "catalog/proofs.hpp"

#include "solve/solve.hpp"

namespace envctl::catalog {
namespace {

Proof prove_one(const Manifest& manifest, std::string subject, const solve::Goal& goal) {
  Proof proof{std::move(subject), goal.target};
  try {
    const solve::Solution solution = solve::solve(manifest, goal);
    if (!solution.unresolved.empty()) {
      throw Error("the manifest lacks {}", fmt::join(to_strings(solution.unresolved), ", "));
    }
    proof.stack =
        fmt::to_string(fmt::join(to_strings(stack_of(manifest.names.stack, solution.lock)), ", "));
  } catch (const Error& error) {
    proof.failure = error.what();
  }
  return proof;
}

}  // namespace

std::vector<Proof> prove(const Manifest& manifest) {
  const Target common{.gpus = {solve::kCommonGpu}};
  std::vector<Proof> proofs;
  for (const Profile& profile : manifest.profiles) {
    const Target own = profile.gpus.empty() ? common : Target{.gpus = profile.gpus};
    for (const Target& target : profile.proofs.empty() ? std::vector{own} : profile.proofs) {
      if (target.machine() != manifest.arch()) continue;
      proofs.push_back(
          prove_one(manifest, "profile " + profile.name, {.profile = &profile, .target = target}));
    }
  }
  // On Arm, what a recipe needs is found on demand.
  if (manifest.arch() != Arch::x86_64) return proofs;
  for (const Record* record : manifest.records_but_conda()) {
    if (!record->recipe) continue;
    const Requirement exact{.name = record->key(),
                            .versions = Specifier::parse("==" + record->version.str())};
    proofs.push_back(prove_one(manifest, record->label(), {.packages = {exact}, .target = common}));
  }
  return proofs;
}

std::vector<Capability> stack_of(const Strings& names, const Lock& lock) {
  std::vector<Capability> stack;
  for (const std::string& name : names) {
    if (const auto version = lock.version_of(name)) stack.push_back({name, *version});
  }
  return stack;
}

}  // namespace envctl::catalog
