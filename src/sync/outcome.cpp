#include "sync/outcome.hpp"

#include <ranges>

#include "base/hash.hpp"
#include "sync/concessions.hpp"

namespace envctl::sync {
namespace {

using resolve::Fault;

Path failed_lock_file(const Workspace& workspace) {
  return workspace.store().cache_path("failed") / sha256(workspace.lock_file().native());
}

const Fault& first_serious(const Verdict& verdict) {
  return *std::ranges::find(verdict.faults, false, &Fault::is_minor);
}

std::string hint_for(const Fault& fault, const std::vector<Requirement>& suggestions) {
  if (!suggestions.empty())
    return fmt::format("it may work with `{}`", fmt::join(to_strings(suggestions), "`, or with `"));
  if (!fault.fix.empty()) return fault.fix;
  if (!fault.missing_module.empty())
    return fmt::format(
        "add the package that has the module `{0}`; it may be `envctl add {0}`, but anyone can "
        "register such a name",
        fault.missing_module);
  return "envctl found no release that works; `envctl why NAME` says what needs a package";
}

// A known cure is the first repair to be tried.
void add_unmet_cure(Strings& lines, const History& history, const Round& round) {
  const Fault& fault = first_serious(round.verdict);
  const auto cure = std::ranges::find_if(history, [&](const Round& each) {
    const auto& aim = each.attempt.aim;
    return aim && &history[aim->round] == &round && aim->fault.text == fault.text;
  });
  if (cure == history.end() || cure->plan || !fault.has_known_cure()) return;
  lines.push_back(fmt::format("and `{}`, which has it, does not fit this {} and these packages",
                              cure->attempt.repairs.back().requirement.str(),
                              round.plan->lock.base.empty() ? "target" : "base"));
}

Error refusal(const History& history, const LiveInstaller& installer, bool is_locked) {
  const size_t at = best_round(history);
  const Round& best = history[at];
  Strings lines;
  for (const Fault& fault : best.verdict.faults) {
    if (!fault.is_minor) lines.push_back(fault.text);
  }
  add_unmet_cure(lines, history, best);
  // A repair may have got past a fault, only to meet one that could not be repaired.
  for (const Round& later : std::span(history).subspan(at + 1) | std::views::reverse) {
    if (!has_mended(history, later) || !later.verdict.is_broken()) continue;
    lines.push_back(fmt::format("and with `{}`, {}", later.attempt.repairs.back().requirement.str(),
                                first_serious(later.verdict).text));
    add_unmet_cure(lines, history, later);
    break;
  }
  const Fault& fault = first_serious(best.verdict);
  // Such as that the torch which a program imports needs a target.
  if (const Round& last = history.back(); !last.plan && !fault.undeclared.empty())
    return last.plan.conflict().refusal;
  return Error("the new environment would not work, so nothing was changed:\n  {}",
               fmt::join(lines, "\n  "))
      .hint("{}. `--allow-broken` installs it anyway",
            is_locked ? "run the command without `--locked` to let envctl repair it"
                      : hint_for(fault, installer.suggest(fault, *best.plan)));
}

}  // namespace

const Round& choose_round(const Workspace& workspace, const History& history, const Rules& rules,
                          const LiveInstaller& installer) {
  const Round& first = history[unrepaired_round(history)];
  const Round& best = history[best_round(history)];
  if (!best.plan) {
    const Error& refusal = best.plan.conflict().refusal;
    if (Attempt other = best.attempt; rules.locked || !concede(other, best, true))
      throw Error(refusal);
    throw Error(refusal).hint("{}; or `--loosen` gives up what the list states of it",
                              refusal.next_step());
  }
  if (best.verdict.failure) throw Error(*best.verdict.failure).about("");
  if (!best.verdict.is_broken()) return best;
  if (rules.allow_broken) {
    const bool is_better =
        first.verdict.failure || best.verdict.count_serious() < first.verdict.count_serious();
    return is_better ? best : first;
  }
  workspace.store().cache_folder("failed");
  replace_file(failed_lock_file(workspace), first.plan->files.lock);
  throw refusal(history, installer, rules.locked);
}

void report_round(const History& history, const Round& chosen, Reporter& reporter) {
  const Repairs& before = history[unrepaired_round(history)].plan->lock.repairs;
  const Lock& lock = chosen.plan->lock;
  for (const Repair& repair : lock.repairs) {
    if (contains(before, repair.spec(), &Repair::spec)) continue;
    const Record* record = lock.provider_of(repair.requirement.name);
    const std::string label = record != nullptr ? record->label() : repair.spec();
    reporter.note(
        repair.kind == Repair::Kind::add
            ? fmt::format("Added {}, because {}", label, repair.reason)
            : fmt::format("Held back {}, because {}", label, split_lines(repair.reason).front()));
  }
  if (chosen.attempt.additions.variables != history.front().attempt.additions.variables)
    reporter.note(
        "Set PYTHONPATH in envctl.toml, since the program imports from other directories of the "
        "project");
  report_verdict(chosen.verdict, reporter);
}

bool warn_of_lost_repairs(const Lock& before, const Lock& after, Reporter& reporter) {
  bool has_lost = false;
  for (const Repair& each : before.repairs) {
    const Record* record = after.supplier_of(each.requirement.name);
    const bool is_lost =
        record != nullptr ? !record->satisfies(each.requirement) : each.kind == Repair::Kind::add;
    if (!each.is_lasting || !is_lost) continue;
    reporter.warn(fmt::format("a `--try` command needed `{}`, which no longer holds; try it again",
                              each.requirement.str()));
    has_lost = true;
  }
  return has_lost;
}

void report_verdict(const Verdict& verdict, Reporter& reporter) {
  for (const Fault& fault : verdict.faults)
    reporter.warn(fault.fix.empty() ? fault.text : fmt::format("{}; {}", fault.text, fault.fix));
  for (const std::string& warning : verdict.warnings) reporter.warn(warning);
}

std::optional<Lock> last_failed_lock(const Workspace& workspace) {
  const Path file = failed_lock_file(workspace);
  return is_file(file) ? std::optional(read_lock(file)) : std::nullopt;
}

void forget_failed_lock(const Workspace& workspace) {
  try_remove(failed_lock_file(workspace));
}

}  // namespace envctl::sync
