// Libraries that link but are the wrong ones. Their releases must agree in ways that symbols do not
// show, so they fail later and further from the cause.
#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

/// A part that is not the one beside the library that opens it.
void check_part(const Context& context, const Use& use) {
  const Loaded& part = *use.object;
  const std::string beside = (Path(use.caller->path).parent_path() / part.name).string();
  const Library* own = context.elf_cache.open(beside);
  // The same release in two places is harmless, and two releases never have the same size.
  if (own == nullptr || own->bytes().size() == part.file->bytes().size()) return;
  std::string fix = context.owners.how_to_avoid(part);
  if (fix.empty())
    fix = fmt::format("put `{}` first on LD_LIBRARY_PATH", Path(beside).parent_path());
  context.report(Kind::shadowed_library, fix, use.need, part,
                 {fmt::format("{} opens `{}`, and would get another release of it",
                              context.owners.describe(*use.caller), part.name),
                  fmt::format("{} is loaded because {}", context.owners.describe(part),
                              context.owners.why_loaded(part, nullptr)),
                  fmt::format("it hides {}", context.owners.describe(own, beside))},
                 fix);
}

/// A package for another CUDA than the environment's, which this node happens to have.
void report_other_release(const Context& context, const Loaded& object, const Binary& other) {
  const Owners& owners = context.owners;
  const Loaded& user = object.parent != nullptr ? *object.parent : object;
  const std::string group = owners.group_of(*object.root);
  Finding finding =
      owners.finding(Kind::shadowed_library, Need::expected, user,
                     {fmt::format("{} needs `{}`, which only the host has, as `{}`",
                                  owners.describe(user), object.name, object.path),
                      fmt::format("the environment has {} instead", owners.describe(other))},
                     fmt::format("install a build of `{}` that uses `{}`, or make sure that every "
                                 "node has the host's copy",
                                 group, other.file_name()));
  finding.culprit = owners.of(other.file).distribution_name();
  context.findings.add("release " + group, std::move(finding));
}

void check_stack_library(const Context& context, const Loaded& object) {
  const auto copies = context.inventory.copies_of(object.file->soname());
  const std::string avoid = context.owners.how_to_avoid(object);
  if (const Binary* other = context.inventory.other_release_of(object.file->soname()))
    return report_other_release(context, object, *other);
  const std::string cause = avoid.empty() || copies.empty() ? "host" : avoid;
  Strings lines{fmt::format("`{}` is taken from the host, because {}", object.path,
                            context.owners.why_loaded(object, nullptr))};
  if (!copies.empty()) lines.push_back("it hides " + context.owners.describe(*copies.front()));
  context.report(Kind::shadowed_library, cause, Need::optional, object, lines,
                 cause != "host" ? avoid
                                 : "install it in the environment, or make sure "
                                   "that every node has this same copy");
}

}  // namespace

void diagnose_origins(const Context& context) {
  for (const Use& use : context.simulation.uses) {
    if (use.edge != nullptr && use.edge->role == DlopenEdge::Role::part) check_part(context, use);
  }
  // Chosen before any is added: a preload or a folder that has a finding needs no second one.
  Scope from_host;
  for (const Use& use : context.simulation.uses) {
    const Loaded& object = *use.object;
    const std::string_view soname = object.file->soname();
    if (use.need <= Need::expected && !context.is_installed(object) &&
        glob_match_any(library_facts().stack, soname) &&
        (use.need == Need::required || context.inventory.other_release_of(soname) != nullptr) &&
        !context.findings.has(Kind::shadowed_library, context.owners.how_to_avoid(object))) {
      from_host.push_back(&object);
    }
  }
  for (const Loaded* object : from_host) check_stack_library(context, *object);
}

}  // namespace envctl::check
