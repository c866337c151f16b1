// Libraries that link but are the wrong ones. Their releases must agree in ways that symbols do not
// show, so they fail later and further from the cause.
#include "check/examination.hpp"

namespace envctl::check {
namespace {

/// A part that is not the one beside the library that opens it.
void examine_part(const Examination& exam, const Use& use) {
  const Loaded& part = *use.object;
  const std::string beside = (Path(use.caller->path).parent_path() / part.name).string();
  const Library* own = exam.shelf.open(beside);
  // The same release in two places is harmless, and two releases never have the same size.
  if (own == nullptr || own->bytes().size() == part.file->bytes().size()) return;
  std::string fix = exam.owners.how_to_avoid(part);
  if (fix.empty())
    fix = fmt::format("put `{}` first on LD_LIBRARY_PATH", Path(beside).parent_path());
  exam.findings.add(
      fix, exam.owners.finding(Kind::shadowed_library, severity_of(use.need), part,
                               {fmt::format("{} opens `{}`, and would get another release of it",
                                            exam.owners.describe(*use.caller), part.name),
                                fmt::format("{} is loaded because {}", exam.owners.describe(part),
                                            exam.owners.why_loaded(part, nullptr)),
                                fmt::format("it hides {}", exam.owners.describe(own, beside))},
                               fix));
}

void examine_stack_library(const Examination& exam, const Loaded& object) {
  const auto copies = exam.inventory.copies_of(object.file->soname());
  const std::string avoid = exam.owners.how_to_avoid(object);
  const std::string cause = avoid.empty() || copies.empty() ? "host" : avoid;
  Strings lines{fmt::format("`{}` is taken from the host, because {}", object.path,
                            exam.owners.why_loaded(object, nullptr))};
  if (!copies.empty()) lines.push_back("it hides " + exam.owners.describe(*copies.front()));
  exam.findings.add(
      cause, exam.owners.finding(Kind::shadowed_library, Severity::warning, object, lines,
                                 cause != "host" ? avoid
                                                 : "install it in the environment, or make sure "
                                                   "that every node has this same copy"));
}

}  // namespace

void examine_origins(const Examination& exam) {
  for (const Use& use : exam.survey.uses) {
    if (use.edge != nullptr && use.edge->role == DlopenEdge::Role::part) examine_part(exam, use);
  }
  // Chosen before any is added: a preload or a folder that has a finding needs no second one.
  Scope from_host;
  for (const Use& use : exam.survey.uses) {
    const Loaded& object = *use.object;
    if (use.need == Need::required && !exam.is_installed(object) &&
        glob_match_any(library_facts().stack, object.file->soname()) &&
        !exam.findings.has(Kind::shadowed_library, exam.owners.how_to_avoid(object))) {
      from_host.push_back(&object);
    }
  }
  for (const Loaded* object : from_host) examine_stack_library(exam, *object);
}

}  // namespace envctl::check
