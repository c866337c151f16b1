// `Requires-Dist` that is not met. Bounds are often tighter than they need be, so only a missing
// package that is certain to be imported is an error.
#include <algorithm>

#include "base/files.hpp"
#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

/// Whether another build stands in for it, as `opencv-python-headless` does for `opencv-python`.
bool has_stand_in(const Context& context, const std::string& name, const std::string& module) {
  const auto is_build_of_it = [&](const Package& package) {
    const std::string& other = package.distribution.name;
    return std::ranges::any_of(library_facts().replacements, [&](const Replacement& each) {
      return (each.package == name && each.use == other) ||
             (each.use == name && each.package == other);
    });
  };
  return std::ranges::any_of(context.inventory.packages(), is_build_of_it) ||
         std::ranges::any_of(context.inventory.sites(), [&](const Site& site) {
           return std::ranges::binary_search(site.top_names, module) ||
                  is_folder(site.folder / module);
         });
}

void check_requirement(const Context& context, const Package& user,
                       const Requirement& requirement) {
  const Package* provider = context.inventory.package(requirement.name);
  if (provider != nullptr &&
      (provider->meets(requirement) || !Version::try_parse(provider->distribution.version))) {
    return;
  }
  const Owner owner = context.owners.of(user);
  if (context.findings.blames(owner.name, requirement.name)) return;
  Need need = Need::expected;
  if (provider == nullptr) {
    const std::string module = replace_all(requirement.name, "-", "_");
    if (has_stand_in(context, requirement.name, module)) return;
    const bool imported = context.sources.always_imports(user, module);
    // conda and Linux distributions meet requirements with packages of their own.
    if (!imported && (owner.conda || user.is_of_system())) return;
    need = imported ? Need::required : Need::optional;
  }
  const std::string wanted = requirement.name + requirement.versions.str();
  Finding finding = make_finding(
      Kind::unmet_requirement, need, user.distribution.metadata.string(), owner,
      {fmt::format("{} requires `{}`, {}", owner.label(), wanted,
                   provider != nullptr ? "and " + provider->distribution.label() + " is installed"
                                       : "which is not installed")},
      how_to_install(context.subject, wanted));
  if (need == Need::required) finding.lines.emplace_back("it cannot be imported without it");
  finding.culprit = requirement.name;
  context.findings.add(requirement.name, std::move(finding));
}

}  // namespace

void diagnose_requirements(const Context& context) {
  // A lock was solved with these, and departs from them only where the manifest knows better.
  if (context.subject.is_generation()) return;
  for (const Package& package : context.inventory.packages()) {
    if (package.site->role == Site::Role::base ||
        context.inventory.package(package.distribution.name) != &package) {
      continue;
    }
    for (const Requirement& requirement : package.requirements(context.subject.interpreter()))
      check_requirement(context, package, requirement);
  }
}

}  // namespace envctl::check
