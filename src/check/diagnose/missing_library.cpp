// Libraries that the loader cannot find: how much that matters, and where to get them.
#include <algorithm>

#include "check/diagnose/context.hpp"
#include "check/names.hpp"

namespace envctl::check {
namespace {

void report_absent_family(const Context& context, const Failure& failure, const Loaded& asker,
                          const HostFamily& family) {
  Finding finding = context.owners.finding(
      family.name == "driver" ? Kind::driver : Kind::missing_library, Need::optional, asker,
      {fmt::format("{} needs `{}`, part of {}, which this node lacks",
                   context.owners.describe(asker), failure.fault.name, family.title)},
      "nothing, if the compute nodes have it; run this check on one to be sure");
  finding.missing = failure.fault.name;
  report_failure(context, failure, family.name + (failure.edge != nullptr ? asker.path : ""),
                 std::move(finding));
}

/// All that the failure's object lacks, other than the node's own libraries.
Strings lacked_with(const Context& context, const Failure& failure) {
  Strings names;
  for (const Failure& other : context.simulation.failures) {
    const std::string& name = other.fault.name;
    if (other.fault.type != Fault::Type::missing_library || context.explained.contains(&other) ||
        other.fault.object != failure.fault.object || other.caller != failure.caller ||
        library_facts().host_family_of(name) != nullptr || contains(names, name)) {
      continue;
    }
    const bool is_choice = glob_match_any(library_facts().optional_libraries, name) &&
                           context.inventory.copies_of(name).empty() &&
                           context.inventory.other_release_of(name) == nullptr;
    if (!is_choice) names.push_back(name);
  }
  // The one that says most comes first.
  std::ranges::stable_partition(names, [&](const std::string& name) {
    return context.inventory.other_release_of(name) != nullptr;
  });
  return names;
}

/// `required`, unless the module is one feature of a package whose other modules link.
Need need_of_feature(const Context& context, const Loaded& root) {
  const Binary* module = context.inventory.binary(root.file);
  const auto is_sound_sibling = [&](const Use& use) {
    const Binary* other = context.inventory.binary(use.object->file);
    return use.object == use.object->root && use.need == Need::required && other != nullptr &&
           other->package == module->package &&
           std::ranges::none_of(context.simulation.failures, [&](const Failure& each) {
             return each.fault.object != nullptr && each.fault.object->root == use.object;
           });
  };
  if (module == nullptr || std::ranges::none_of(context.simulation.uses, is_sound_sibling))
    return Need::required;
  const Import import = context.sources.import_of(*module);
  if (import == Import::guarded) return Need::optional;
  return import == Import::by_submodule ? Need::expected : Need::required;
}

/// The installed release of what is missing. A part goes by the library that opens it.
const Binary* other_release(const Context& context, const Failure& failure) {
  const Binary* other = context.inventory.other_release_of(failure.fault.name);
  if (other != nullptr || failure.edge == nullptr || failure.edge->role != DlopenEdge::Role::part)
    return other;
  const std::string soname = original_soname(failure.caller->file->soname());
  return context.inventory.other_release_of(
      soname.substr(0, soname.find('.', soname.find(".so.") + 4)));
}

std::string describe_family(const Failure& failure) {
  Strings others;
  for (const Root& root : failure.family) others.emplace_back(root.binary->file_name());
  return fmt::format("its package opens one of {}, and none of them loads", quote_some(others));
}

}  // namespace

void explain_missing_library(const Context& context, const Failure& failure) {
  const Owners& owners = context.owners;
  const std::string& name = failure.fault.name;
  const Loaded* asker = failure.fault.object != nullptr ? failure.fault.object : failure.caller;
  // Packages ship libraries for fabrics and frameworks that most users do not have.
  if (asker == nullptr || failure.need == Need::unused) return;
  if (const HostFamily* family = library_facts().host_family_of(name))
    return report_absent_family(context, failure, *asker, *family);
  const Strings names = lacked_with(context, failure);
  if (names.empty() || names.front() != name) return;

  const LibrarySource* source = library_facts().source_of(name);
  Strings lines{fmt::format("{} {} {}{}, which the loader cannot find", owners.describe(*asker),
                            failure.fault.object != nullptr ? "needs" : "opens", quote_some(names),
                            source != nullptr ? ", part of " + source->title : "")};
  if (!context.is_installed(*asker) && !owners.how_to_avoid(*asker).empty()) {
    const auto copies = context.inventory.copies_of(asker->file->soname());
    if (!copies.empty()) return report_shadowing(context, failure, *asker, *copies.front(), lines);
  }
  // A generation is checked without the modules that its jobs will load.
  const bool from_site = source != nullptr && source->from_site;
  const bool may_do_without = failure.need != Need::required || !failure.family.empty() ||
                              (from_site && context.subject.is_generation());
  Need need = may_do_without ? std::max(failure.need, Need::expected) : Need::required;
  if (failure.family.size() > 1) lines.push_back(describe_family(failure));

  std::string fix = how_to_get_library(context.subject, owners.of(asker->file), name);
  std::string culprit;
  const auto is_installed = [&](const std::string& each) {
    return !context.inventory.copies_of(each).empty();
  };
  if (std::ranges::all_of(names, is_installed)) {
    const auto copies = context.inventory.copies_of(name);
    lines.push_back(fmt::format("{} is installed, but is not on its search path",
                                owners.describe(*copies.front())));
    fix = fmt::format("add `{}` to LD_LIBRARY_PATH", Path(copies.front()->path).parent_path());
  } else if (const Binary* other = other_release(context, failure)) {
    lines.push_back(fmt::format("the environment has {} instead", owners.describe(*other)));
    const Owner provider = owners.of(other->file);
    if (!from_site) {
      fix = how_to_match_release(context.subject, owners.group_of(*asker), name, other->file_name(),
                                 provider);
      culprit = provider.distribution_name();
    }
  } else if (need == Need::required) {
    need = need_of_feature(context, *asker->root);
    if (need != Need::required) lines.emplace_back("its package imports it only on demand");
  }
  Finding finding = owners.finding(Kind::missing_library, need, *asker, lines, fix);
  finding.culprit = culprit;
  finding.missing = name;
  report_failure(context, failure, from_site ? source->title : name, std::move(finding));
}

}  // namespace envctl::check
