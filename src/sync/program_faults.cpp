#include "sync/program_faults.hpp"

#include <set>

#include "base/process.hpp"
#include "interop/found_lists.hpp"
#include "manifest/import_facts.hpp"

namespace envctl::sync {
namespace {

using resolve::Fault;
using trial::Failure;

// What to add for a module that the program itself imports; empty if nothing is known to have it.
std::string provider_for(const Failure& failure, const Lock& lock, const Manifest& manifest,
                         const SetupNotes& notes) {
  const std::string& module = failure.missing_module;
  const StringMap& providers = import_facts().providers;
  const std::string spec = providers.contains(module) ? providers.at(module)
                           : !module.empty() && notes.installs(normalize_name(module))
                               ? normalize_name(module)
                               : "";
  if (!failure.vendored.empty()) {
    const std::string name = !failure.package.empty() ? failure.package
                             : !spec.empty()          ? spec
                                                      : module;
    const Record* locked = lock.provider_of(name);
    const bool is_taken = locked != nullptr && locked->source() == Source::path;
    return is_taken || failure.is_in_a_part ? "" : fmt::format("{} @ ./{}", name, failure.vendored);
  }
  if (spec.empty() || !failure.involved.empty()) return "";
  const Requirement wanted = Requirement::parse(spec);
  const Record* locked = lock.supplier_of(wanted.name);
  if (locked != nullptr && !locked->build_only && locked->satisfies(wanted)) return "";
  // Code that may never run is not worth an hour of compiling.
  const bool is_costly =
      glob_match_any(import_facts().costly, wanted.name) ||
      (manifest.guards(wanted.name) && !contains(manifest.names.held, wanted.name));
  return failure.is_in_a_part && is_costly ? "" : spec;
}

}  // namespace

std::vector<Fault> program_faults(const std::vector<Failure>& failures, const Lock& lock,
                                  const Manifest& manifest, const Path& project) {
  if (failures.empty()) return {};
  const SetupNotes notes(project);
  std::vector<Fault> faults{{.package = "the program", .is_use = true},
                            {.package = "the program", .is_minor = true, .is_use = true}};
  std::set<std::string> causes;
  for (const Failure& failure : failures) {
    if (failure.place.empty() || failure.kind != Failure::Kind::broken) continue;
    // An import that failed leaves its package half loaded, and later uses stumble over that.
    if (!causes.empty() && contains(failure.text, "partially initialized module")) continue;
    const std::string provider = provider_for(failure, lock, manifest, notes);
    if (!causes.emplace(provider.empty() ? split_once(failure.text, " fails: ").second : provider)
             .second)
      continue;
    if (!provider.empty()) {
      Fault& forgotten = faults[failure.is_in_a_part ? 1 : 0];
      forgotten.text += fmt::format(
          "{}{} needs {}`{}`", forgotten.text.empty() ? "" : "\n  ", failure.place,
          failure.missing_module.empty() ? "" : "the module ",
          failure.missing_module.empty() ? failure.missing_name : failure.missing_module);
      forgotten.undeclared.push_back(provider);
      forgotten.is_command |= failure.is_command;
      continue;
    }
    Fault& fault = faults.emplace_back(
        Fault{.package = failure.package.empty() ? "the program" : failure.package,
              .text = failure.text,
              .involved = failure.involved,
              .missing_module = failure.missing_module,
              .missing_library = failure.missing_library,
              .is_minor = failure.is_in_a_part,
              .may_be_repaired = failure.may_be_repaired,
              .missing_name = failure.missing_name,
              .is_use = true,
              .is_command = failure.is_command,
              .is_costly = contains(manifest.names.family, failure.package),
              .authors_version = notes.version_of(failure.package)});
    if (failure.involved.empty() && import_facts().providers.contains(failure.missing_module)) {
      fault.may_be_repaired = false;
      fault.fix = fmt::format("if you need it, run `envctl add {}`",
                              import_facts().providers.at(failure.missing_module));
    }
    if (!failure.asserted_version.empty())
      fault.undeclared = {failure.package + "==" + failure.asserted_version};
    if (!failure.may_be_repaired)
      fault.fix =
          "correct the command. In the trial's sandbox it has no network, reads only the project, "
          "and writes only a copy in which files over 4 MB are read-only";
  }
  std::erase_if(faults, [](const Fault& each) { return each.text.empty(); });
  return faults;
}

Strings absent_programs(const Strings& packages, const Lock& lock) {
  Strings warnings;
  for (const auto& [package, program] : import_facts().starts) {
    const std::string provider = std::string(kCondaPrefix) + program.at(1);
    if (contains(packages, package) && lock.provider_of(provider) == nullptr &&
        !find_program(program[0]))
      warnings.push_back(fmt::format("{} starts `{}`, which this node lacks; run `envctl add {}`",
                                     package, program[0], provider));
  }
  return warnings;
}

}  // namespace envctl::sync
