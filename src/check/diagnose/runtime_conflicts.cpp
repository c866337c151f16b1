// Libraries that each load, but refuse to work in one process.
#include <algorithm>

#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

void check_unique_runtime(const Context& context, const UniqueRuntime& runtime) {
  if (!context.subject.variable(runtime.unless).empty()) return;
  const Owners& owners = context.owners;
  const elf::Query query(runtime.symbol);
  // A copy in the global scope takes the calls that are meant for any other.
  const auto is_runtime = [&](const Loaded* object) { return object->file->defines(query); };
  if (std::ranges::any_of(context.simulation.process.global, is_runtime)) return;
  const Loaded* first = nullptr;
  for (const Use& use : context.simulation.uses) {
    const Loaded& object = *use.object;
    if (use.need > Need::expected || !is_runtime(&object)) continue;
    if (first == nullptr) first = &object;
    if (object.file->soname() == first->file->soname()) continue;
    Finding finding = owners.finding(
        Kind::runtime_conflict, Need::expected, object,
        {fmt::format("{} and {} are two copies of {}", owners.describe(*first),
                     owners.describe(object), runtime.title),
         fmt::format("if both `{}` and `{}` are used, {}", owners.group_of(*first->root),
                     owners.group_of(*object.root), runtime.otherwise)},
        fmt::format("set LD_PRELOAD={}, so that one copy serves both", first->path));
    finding.culprit = owners.of(first->file).distribution_name();
    context.findings.add(runtime.symbol, std::move(finding));
  }
}

void check_setting(const Context& context, const SettingConflict& conflict) {
  const Subject& subject = context.subject;
  if (lower(subject.variable(conflict.variable)) != lower(conflict.value) ||
      !subject.variable(conflict.unless).empty()) {
    return;
  }
  const Scope& global = context.simulation.process.global;
  const auto library = std::ranges::find_if(global, [&](const Loaded* object) {
    return glob_match_any(conflict.libraries, object->file->soname());
  });
  if (library == global.end()) return;
  const Owners& owners = context.owners;
  for (const Binary& module : context.inventory.binaries()) {
    if (module.hidden || !glob_match(conflict.module, module.name)) continue;
    Finding finding =
        make_finding(Kind::runtime_conflict, Need::required, module.path, owners.of(module.file),
                     {fmt::format("{} refuses {}={} once {} is loaded", owners.describe(module),
                                  conflict.variable, conflict.value, conflict.title),
                      fmt::format("`{}` loads {} for the whole process",
                                  owners.group_of(*(*library)->root), owners.describe(**library))},
                     fmt::format("set {}={}", conflict.variable, conflict.instead));
    finding.culprit = owners.of((*library)->file).distribution_name();
    context.findings.add(conflict.variable, std::move(finding));
  }
}

}  // namespace

void diagnose_runtime_conflicts(const Context& context) {
  for (const UniqueRuntime& runtime : library_facts().unique_runtimes)
    check_unique_runtime(context, runtime);
  for (const SettingConflict& conflict : library_facts().setting_conflicts)
    check_setting(context, conflict);
}

}  // namespace envctl::check
