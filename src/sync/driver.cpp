#include "sync/driver.hpp"

#include "sync/concessions.hpp"

namespace envctl::sync {
namespace {

using resolve::Fault;

constexpr int kBudgetForMinorFault = 2;
constexpr int kBudgetForAdvances = 4;
constexpr const char* kPythonPath = "PYTHONPATH";
constexpr const char* kInherited = "${PYTHONPATH}";

// A message that only quotes another version is the same fault.
bool is_same(const Fault& one, const Fault& other) {
  const auto without_numbers = [](std::string text) {
    std::erase_if(
        text, [](char c) { return c == '.' || std::isdigit(static_cast<unsigned char>(c)) != 0; });
    return text;
  };
  return one.package == other.package && without_numbers(one.text) == without_numbers(other.text);
}

// An old repair that stands in the way of the new request, or whose package is gone, is given up.
// The trial finds it again if it is still needed.
Repairs repairs_that_stand(const Round& round) {
  Repairs repairs = round.attempt.repairs;
  if (round.attempt.aim) return repairs;
  if (!round.plan) {
    if (round.plan.conflict().is_final()) return repairs;
    const std::string text = round.plan.conflict().refusal.what();
    const auto is_named = [&](const Repair& each) { return mentions(text, each.requirement.name); };
    return std::erase_if(repairs, is_named) > 0 ? repairs : Repairs();
  }
  std::erase_if(repairs, [&](const Repair& each) {
    const auto [name, version] = split_once(each.mends, " ");
    return round.plan->is_solved && !name.empty() &&
           round.plan->lock.version_of(name) != Version::try_parse(version);
  });
  return repairs;
}

bool has_needless_repairs(const Round& round) {
  return repairs_that_stand(round).size() < round.attempt.repairs.size();
}

// What still keeps the package that a repair was for from working; else null.
const Fault* fault_behind(const History& history, const Round& repair) {
  const Fault& aim = repair.attempt.aim->fault;
  const auto& before = history[repair.attempt.aim->round].verdict.faults;
  const auto found = std::ranges::find_if(repair.verdict.faults, [&](const Fault& each) {
    // A program may lack several names of one package, and each is a fault of its own.
    if (aim.is_use && std::ranges::any_of(before, std::bind_front(is_same, each))) return false;
    return repair.verdict.failure || (aim.is_command && !each.is_minor && aim.undeclared.empty()) ||
           (each.package == aim.package && each.is_minor == aim.is_minor && aim.undeclared.empty());
  });
  return found != repair.verdict.faults.end() ? &*found : nullptr;
}

std::set<std::string> specs_of(const Repairs& repairs) {
  std::set<std::string> specs;
  for (const Repair& each : repairs) specs.insert(each.requirement.str());
  return specs;
}

auto count_installs(std::span<const Round> rounds) {
  return std::ranges::count_if(rounds, [](const Round& each) {
    return each.attempt.aim && each.plan && each.verdict.shortage.names.empty();
  });
}

class Policy {
 public:
  Policy(const History& history, Installer& installer, const Rules& rules)
      : history_(history), installer_(installer), rules_(rules) {}

  std::optional<Attempt> next_attempt() {
    const Round& last = history_.back();
    if (rules_.locked) return std::nullopt;
    if (!last.verdict.shortage.names.empty() || has_needless_repairs(last)) {
      Attempt again = following(last);
      again.repairs = repairs_that_stand(last);
      again.aim = last.attempt.aim;
      return again;
    }
    // Another release is quicker than a dozen builds of the pinned one.
    if (auto other = rules_.loosen && last.verdict.failure ? next_concession() : std::nullopt)
      return other;
    if (auto repair = next_repair()) return repair;
    if (auto later = next_advance()) return later;
    if (auto concession = next_concession()) return concession;
    const Round& best = history_[best_round(history_)];
    Attempt again = following(best);
    again.aim = best.attempt.aim;
    const bool is_new = last.attempt.additions.variables != again.additions.variables;
    return is_new && !best.verdict.is_broken() ? std::optional(again) : std::nullopt;
  }

 private:
  // What the site lacks, and where the program's own modules are, hold for every later attempt.
  Attempt following(const Round& round) const {
    Attempt next = round.attempt;
    next.aim.reset();
    next.concession.clear();
    for (const Round& each : history_) {
      const std::string& lacking = each.verdict.python_path;
      if (lacking.empty()) continue;
      const StringMap& variables = each.plan->project.variables;
      const std::string old =
          variables.contains(kPythonPath) ? variables.at(kPythonPath) : kInherited;
      // A value that shuts out the user's own is theirs to change.
      if (old.ends_with(kInherited) && !contains(old, lacking))
        next.additions.variables[kPythonPath] = replace_all(old, kInherited, lacking + kInherited);
    }
    next.shortage = history_.back().attempt.shortage;
    const auto& [names, substitutes] = history_.back().verdict.shortage;
    std::ranges::copy(names, std::back_inserter(next.shortage.names));
    std::ranges::copy(substitutes, std::back_inserter(next.shortage.substitutes));
    return next;
  }

  // An import that fails hides the names that its module lacks, until it is repaired too.
  bool has_only_hidden(size_t at) const {
    const Fault& aim = history_[at].attempt.aim->fault;
    return std::ranges::any_of(history_, [&](const Round& each) {
      return each.attempt.aim && each.attempt.aim->round == at &&
             std::ranges::any_of(each.verdict.faults, std::bind_front(is_same, aim));
    });
  }

  // Depth first: a repair that got a package past one fault is followed up before its rivals.
  std::optional<Attempt> next_repair() {
    if (count_installs(history_) >= rules_.budget) return std::nullopt;
    const size_t best = best_round(history_);
    for (size_t at = history_.size() - 1; at > best; at = history_[at].attempt.aim->round) {
      if (!has_mended(history_, history_[at]) || has_only_hidden(at)) continue;
      if (auto repair = untried_repair(at, *fault_behind(history_, history_[at]))) return repair;
    }
    std::vector<Fault> faults = history_[best].verdict.faults;
    std::ranges::stable_sort(faults, {}, &Fault::is_minor);
    for (const Fault& fault : faults) {
      if (fault.package.empty() || std::ranges::any_of(given_up_, std::bind_front(is_same, fault)))
        continue;
      if (auto repair = untried_repair(best, fault)) return repair;
      if (!fault.is_minor && !rules_.allow_broken) break;
      given_up_.push_back(fault);
    }
    return std::nullopt;
  }

  std::optional<Attempt> untried_repair(size_t round, const Fault& fault) {
    const auto is_for_it = [&](const Round& each) {
      const auto& aim = each.attempt.aim;
      return aim && aim->round == round && is_same(aim->fault, fault);
    };
    const auto first = std::ranges::find_if(history_, is_for_it);
    const int budget = fault.is_costly ? 1 : kBudgetForMinorFault + (fault.is_use ? 1 : 0);
    if (fault.is_minor && count_installs({first, history_.end()}) >= budget) return std::nullopt;
    const auto latest = std::find_if(history_.rbegin(), history_.rend(), is_for_it);
    const Plan& plan = *history_[round].plan;
    for (size_t number = latest != history_.rend() ? latest->attempt.aim->proposal + 1 : 0;;
         ++number) {
      // The first proposal is made twice: with those for the program's other faults, and alone.
      // The later ones keep the known cures, unless those may be what cannot be solved.
      const size_t wanted = std::max<size_t>(number, 1);
      const std::vector<Repairs> proposals = installer_.propose(fault, plan, wanted);
      if (proposals.size() < wanted) return std::nullopt;
      Attempt next = following(history_[round]);
      next.repairs = joined(number == 0 || (number > 1 && first->plan)
                                ? with_likely_repairs(history_[round], fault, number > 0)
                                : plan.lock.repairs,
                            proposals[wanted - 1]);
      next.aim = {round, fault, number};
      const auto is_it = [&](const Round& each) {
        return is_for_it(each) && specs_of(each.attempt.repairs) == specs_of(next.repairs);
      };
      if (std::ranges::none_of(history_, is_it)) return next;
    }
  }

  Repairs with_likely_repairs(const Round& round, const Fault& aim, bool only_known) {
    Repairs repairs = round.plan->lock.repairs;
    for (const Fault& other : round.verdict.faults) {
      if (!aim.is_use || !other.is_use || is_same(aim, other) ||
          ((other.is_minor || only_known) && !other.has_known_cure()) ||
          std::ranges::any_of(given_up_, std::bind_front(is_same, other)))
        continue;
      const std::vector<Repairs> proposals = installer_.propose(other, *round.plan, 1);
      if (!proposals.empty()) repairs = joined(std::move(repairs), proposals.front());
    }
    return repairs;
  }

  // A step to the code's date may have gone further back than it had to.
  std::optional<Attempt> next_advance() const {
    const Round& best = history_[best_round(history_)];
    const auto& aim = best.attempt.aim;
    if (!aim || !aim->fault.is_use || aim->fault.has_known_cure() || !best.verdict.faults.empty())
      return std::nullopt;
    const Repair& repair = best.attempt.repairs.back();
    const std::string& name = repair.requirement.name;
    std::optional<Version> fails = history_[aim->round].plan->lock.version_of(name);
    int advances = 0;
    for (const Round& each : std::span(history_).subspan(aim->round + 1)) {
      advances += each.attempt.aim->is_advance ? 1 : 0;
      const auto version = each.plan ? each.plan->lock.version_of(name) : std::nullopt;
      if (each.attempt.aim->is_advance && !each.plan) return std::nullopt;
      if (version > best.plan->lock.version_of(name)) fails = std::min(fails, version);
    }
    if (advances == kBudgetForAdvances || !fails || repair.kind != Repair::Kind::hold_back)
      return std::nullopt;
    const auto later = installer_.advance(repair, *best.plan, *fails);
    if (!later) return std::nullopt;
    Attempt next = following(best);
    next.repairs.back() = *later;
    next.aim = {aim->round, aim->fault, aim->proposal, true};
    return next;
  }

  std::optional<Attempt> next_concession() const {
    const Round& best = history_[best_round(history_)];
    const bool will_do =
        !best.verdict.is_broken() || (rules_.allow_broken && !best.verdict.failure);
    if (best.plan && will_do) return std::nullopt;
    Attempt next = following(best);
    next.repairs = history_.front().attempt.repairs;
    return concede(next, best, rules_.loosen) ? std::optional(next) : std::nullopt;
  }

  const History& history_;
  Installer& installer_;
  const Rules& rules_;
  std::vector<Fault> given_up_;
};

}  // namespace

Repairs joined(Repairs repairs, const Repairs& further) {
  for (const Repair& each : further) {
    const auto old = std::ranges::find_if(repairs, [&](const Repair& other) {
      return other.kind == each.kind && other.requirement.name == each.requirement.name;
    });
    if (old != repairs.end() && each.kind == Repair::Kind::hold_back && old->bound() < each.bound())
      continue;
    const bool is_lasting = each.is_lasting || (old != repairs.end() && old->is_lasting);
    if (old != repairs.end()) repairs.erase(old);
    repairs.emplace_back(each).is_lasting = is_lasting;
  }
  return repairs;
}

bool lacks_repairs(const Lock& lock, const Repairs& repairs) {
  return specs_of(joined(lock.repairs, repairs)) != specs_of(lock.repairs);
}

History drive(Attempt first, Installer& installer, const Rules& rules) {
  History history;
  Policy policy(history, installer, rules);
  for (std::optional attempt = std::move(first); attempt; attempt = policy.next_attempt()) {
    Round& round = history.emplace_back(*attempt, installer.plan(*attempt));
    if (round.plan && !has_needless_repairs(round)) round.verdict = installer.install(*round.plan);
  }
  return history;
}

size_t unrepaired_round(const History& history) {
  size_t at = history.size() - 1;
  while (history[at].attempt.aim) --at;
  return at;
}

size_t best_round(const History& history) {
  size_t at = history.size() - 1;
  while (history[at].attempt.aim &&
         (!has_mended(history, history[at]) || fault_behind(history, history[at]) != nullptr))
    --at;
  return at;
}

bool has_mended(const History& history, const Round& round) {
  const auto& aim = round.attempt.aim;
  const Verdict& now = round.verdict;
  if (!aim || !round.plan || (now.failure && now.faults.empty())) return false;
  const Verdict& before = history[aim->round].verdict;
  if (aim->is_advance) return now.faults.empty();
  // Only once a package is there does it show what is wrong with it.
  const bool may_show_more = before.failure || aim->fault.is_command ||
                             (!aim->fault.undeclared.empty() && !aim->fault.is_minor);
  return (may_show_more || now.count_serious() <= before.count_serious()) &&
         std::ranges::none_of(now.faults, std::bind_front(is_same, aim->fault));
}

}  // namespace envctl::sync
