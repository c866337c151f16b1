#include <algorithm>

#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

void check_versions(const Context& context, const Use& use, const Version& target) {
  const Loaded& object = *use.object;
  std::string_view newest;
  Version least = target;
  for (const elf::VersionNeed& need : object.object().version_needs()) {
    const auto release = glibc_release_of(need.version);
    if (!release || need.weak || *release <= least) continue;
    newest = need.version;
    least = *release;
  }
  if (newest.empty()) return;
  Strings symbols;
  for (const elf::Symbol& symbol : object.object().imports()) {
    if (symbol.version == newest) symbols.emplace_back(symbol.name);
  }
  if (symbols.empty()) symbols.emplace_back(newest);
  const std::string group = context.owners.group_of(object);
  context.report(Kind::glibc, group, use.need, object,
                 {fmt::format("{} needs glibc {}, for {}", context.owners.describe(object),
                              least.str(), quote_some(symbols)),
                  fmt::format("the target has glibc {}", target.str())},
                 fmt::format("install a build of `{}` for glibc {}, or build it on such a node",
                             group, target.str()));
}

/// Since 2.41, dlopen refuses to make the stack executable; at start-up it still can be.
bool forbids_exec_stack(const Context& context, const Version& target) {
  if (target < Version::parse("2.41")) return false;
  if (contains(context.subject.variable("GLIBC_TUNABLES"), "glibc.rtld.execstack=2")) return false;
  return std::ranges::none_of(context.simulation.uses, [&](const Use& use) {
    return use.object->root == context.simulation.process.program &&
           use.object->object().wants_exec_stack();
  });
}

void report_exec_stack(const Context& context, const Use& use, const Version& target) {
  const Loaded& object = *use.object;
  context.report(
      Kind::exec_stack, context.owners.group_of(object), use.need, object,
      {fmt::format("{} asks for an executable stack", context.owners.describe(object)),
       fmt::format("the target's glibc {} refuses to load such a library", target.str())},
      "install a newer build, clear the flag with `patchelf --clear-execstack` "
      "(from `pip install patchelf`), or set GLIBC_TUNABLES=glibc.rtld.execstack=2");
}

}  // namespace

bool goes_to_target(const Context& context, const Loaded& object) {
  const Binary* binary = context.inventory.binary(object.file);
  if (binary == nullptr || binary->site == nullptr) return binary != nullptr;
  if (binary->site->role != Site::Role::standard_library)
    return binary->site->role != Site::Role::base;
  return context.inventory.is_private() &&
         binary->path.starts_with(context.subject.python.prefix.native());
}

std::optional<Version> glibc_release_of(std::string_view version) {
  if (version == "GLIBC_ABI_DT_RELR") return Version::parse("2.36");
  return version.starts_with("GLIBC_2") ? Version::try_parse(version.substr(6)) : std::nullopt;
}

void diagnose_glibc(const Context& context) {
  if (!context.subject.target.glibc) return;
  const Version& target = *context.subject.target.glibc;
  const bool no_exec_stack = forbids_exec_stack(context, target);
  for (const Use& use : context.simulation.uses) {
    if (!goes_to_target(context, *use.object)) continue;
    check_versions(context, use, target);
    if (no_exec_stack && use.object->object().wants_exec_stack())
      report_exec_stack(context, use, target);
  }
}

}  // namespace envctl::check
