#include "ops/repair_loop.hpp"

#include "base/hash.hpp"
#include "build/inputs.hpp"
#include "ops/assemble.hpp"
#include "ops/locking.hpp"
#include "providers/release_history.hpp"
#include "resolve/index_query.hpp"
#include "solve/platform.hpp"

namespace envctl::ops {
namespace {

using resolve::Fault;

// Each is an install and a trial. A repair that cannot be solved does not count.
constexpr int kMostRounds = 12;
constexpr int kMostRoundsForMinorFault = 2;
constexpr int kMostSuggestions = 4;

Path failed_lock_file(const Workspace& workspace) {
  return workspace.store().cache_path("failed") / sha256(workspace.lock_file().native());
}

// A message that only quotes another version is the same fault.
bool is_same(const Fault& one, const Fault& other) {
  const auto without_numbers = [](std::string text) {
    std::erase_if(
        text, [](char c) { return c == '.' || std::isdigit(static_cast<unsigned char>(c)) != 0; });
    return text;
  };
  return one.package == other.package && without_numbers(one.text) == without_numbers(other.text);
}

size_t count_serious(const Verdict& verdict) {
  return static_cast<size_t>(std::ranges::count(verdict.faults, false, &Fault::is_minor));
}

// A later range for a package takes the place of an earlier one.
Repairs joined(Repairs repairs, const Repairs& further) {
  for (const Repair& each : further) {
    std::erase_if(repairs, [&](const Repair& old) {
      return old.kind == each.kind && old.requirement.name == each.requirement.name;
    });
    repairs.push_back(each);
  }
  return repairs;
}

class RepairLoop {
 public:
  RepairLoop(const Workspace& workspace, const RepairJob& job) : workspace_(workspace), job_(job) {}

  Installed run(const Lock& lock, const std::string& lock_text) && {
    const Attempt first = install(lock, lock_text);
    Attempt best = first;
    while (job_.lock_with && improve(best)) {
    }
    if (best.build_failure) throw Error(*best.build_failure).with_kind(Error::Kind::broken);
    if (best.verdict.is_broken() && job_.lock_with) {
      if (!workspace_.options().allow_broken) throw refusal(first, best);
      if (!first.build_failure && count_serious(best.verdict) >= count_serious(first.verdict))
        best = first;
    }
    const bool is_changed = format_lock(best.lock) != format_lock(lock);
    if (rounds_ > 0 && (!draft_ || drafted_ != format_lock(best.lock))) {
      draft_.reset();
      draft_ = make_draft(workspace_, best.lock,
                          {job_.project_text, is_changed ? format_lock(best.lock) : lock_text});
    }
    report(lock, best);
    return {std::move(best.lock), *std::move(draft_)};
  }

 private:
  struct Attempt {
    Lock lock;
    Verdict verdict;
    std::optional<Error> build_failure;
  };

  // What the user has accepted already must not bar every later change.
  bool is_as_in_live(const std::string& package, const Lock& lock) const {
    const auto live = env::Prefix(workspace_.prefix()).current();
    if (!live || lock.provider_of(package) == nullptr || !is_file(live->lock_file())) return false;
    const Lock old = read_lock(live->lock_file());
    // It may use packages that it does not declare, so nothing at all may have changed or gone.
    const auto is_kept = [&](const Record& before) {
      const Record* now = lock.provider_of(before.key());
      return now != nullptr && same_identity(before, *now) && before.sha256 == now->sha256;
    };
    return old.provider_of(package) != nullptr && old.target == lock.target &&
           std::ranges::all_of(old.packages, is_kept);
  }

  // An old sdist often fails with a new Python or a new setuptools, which can be stepped back too.
  // A CUDA build is too long to be tried again and again.
  Attempt install(const Lock& lock, const std::string& text) {
    draft_.reset();
    drafted_ = text;
    try {
      draft_ = make_draft(workspace_, lock, {job_.project_text, text});
      for (Fault& fault : draft_->verdict.faults)
        fault.is_minor |= is_as_in_live(fault.package, lock);
      return {lock, draft_->verdict};
    } catch (Error& error) {
      const Record* record = error.code() == 0 ? lock.provider_of(error.subject()) : nullptr;
      if (record == nullptr || !record->recipe) throw;
      if (!record->outside || record->source != Source::pypi ||
          build::compiles_with(lock, *record, solve::kNvcc))
        throw std::move(error).with_kind(Error::Kind::broken);
      Fault fault{record->name,
                  record->label() + " cannot be built",
                  {std::string(solve::kPython), record->name}};
      for (const std::string& spec : record->recipe->requirements)
        fault.involved.push_back(Requirement::parse(spec).name);
      return {lock, {.faults = {fault}}, error};
    }
  }

  std::optional<Attempt> attempt(const Project& project, const Repairs& repairs) {
    try {
      const Lock lock = job_.lock_with(project, repairs);
      ++rounds_;
      return install(lock, format_lock(lock));
    } catch (const Error& error) {
      // A full disk is no reason to try something else.
      if (error.code() != 0) throw;
      return std::nullopt;
    }
  }

  std::vector<Repairs> proposals_for(const Fault& fault, Lock lock, bool may_move_pins) const {
    if (may_move_pins) lock.request = {};
    const Manifest manifest = project_manifest(workspace_, job_.project, kHostArch);
    const solve::Goal goal{
        .target = lock.target, .extra = lock.packages, .portable = job_.project.portable};
    providers::IndexHistory history(lock.interpreter(), resolve::usable_glibc(goal, manifest),
                                    build_context(workspace_));
    const Strings fixed =
        may_move_pins ? Strings()
                      : resolve::fixed_packages(job_.project, lock, job_.previous, manifest);
    return resolve::propose_repairs(fault, lock, fixed, manifest, history);
  }

  // A repair is kept if its fault is gone, though the same import may now fail further on.
  bool repair(Attempt& best, const Fault& fault) {
    workspace_.reporter().note(
        fmt::format("Looking for a repair, because {}", split_lines(fault.text).front()));
    const int last =
        fault.is_minor ? std::min(rounds_ + kMostRoundsForMinorFault, kMostRounds) : kMostRounds;
    for (const Repairs& proposal : proposals_for(fault, best.lock, false)) {
      if (rounds_ >= last) break;
      auto next = attempt(job_.project, joined(best.lock.repairs, proposal));
      const bool was_installed = !best.build_failure;
      if (!next || (was_installed && count_serious(next->verdict) > count_serious(best.verdict)))
        continue;
      if (std::ranges::any_of(next->verdict.faults,
                              [&](const Fault& each) { return is_same(each, fault); }))
        continue;
      const Attempt before = std::exchange(best, *std::move(next));
      if (repair_rest_of(best, fault)) return true;
      furthest_ = std::exchange(best, before);
    }
    return false;
  }

  // Whether the package that had this fault can be made to work from here.
  bool repair_rest_of(Attempt& best, const Fault& fault) {
    const auto is_its = [&](const Fault& each) {
      return best.build_failure ||
             (each.package == fault.package && each.is_minor == fault.is_minor);
    };
    const auto next = std::ranges::find_if(best.verdict.faults, is_its);
    return next == best.verdict.faults.end() ||
           (rounds_ < kMostRounds && repair(best, Fault(*next)));
  }

  bool improve(Attempt& best) {
    std::vector<Fault> faults = best.verdict.faults;
    std::ranges::stable_sort(faults, {}, &Fault::is_minor);
    for (const Fault& fault : faults) {
      const auto is_it = [&](const Fault& each) { return is_same(each, fault); };
      if (rounds_ >= kMostRounds || fault.package.empty() || std::ranges::any_of(given_up_, is_it))
        continue;
      if (repair(best, fault)) return true;
      given_up_.push_back(fault);
      if (!fault.is_minor && !workspace_.options().allow_broken) return false;
    }
    return false;
  }

  // Tries the user's pins otherwise, and words the first change that works. Another torch is
  // gigabytes, so it is named without being tried.
  std::string suggestion(const Fault& fault, const Lock& lock) {
    std::vector<Requirement> changes;
    const Manifest manifest = project_manifest(workspace_, job_.project, kHostArch);
    Strings pinned = resolve::fixed_packages(job_.project, lock, job_.previous, manifest);
    for (const auto* list :
         {&job_.project.packages, &job_.project.constraints, &job_.project.overrides}) {
      for (const Requirement& each : *list) {
        if (!each.versions.empty()) pinned.push_back(each.name);
      }
    }
    for (const Repairs& proposal : proposals_for(fault, lock, true)) {
      const Repair& first = proposal.front();
      const bool is_about_pin = proposal.size() == 1 && first.kind == Repair::Kind::hold_back &&
                                contains(pinned, first.requirement.name);
      if (is_about_pin &&
          std::ranges::count(changes, first.requirement.name, &Requirement::name) < 2)
        changes.push_back(first.requirement);
    }
    for (const Requirement& pin : job_.project.packages) {
      const bool is_involved = pin.name == fault.package || contains(fault.involved, pin.name);
      if (is_involved && !pin.versions.empty() && pin.url.empty() &&
          !contains(StackNames::builtin().held, pin.name)) {
        changes.push_back({.name = pin.name,
                           .versions = Specifier::parse(">" + lock.version_of(pin.name)->str())});
      }
    }
    std::string untried;
    int tries = 0;
    for (const Requirement& change : changes) {
      if (contains(StackNames::builtin().family, change.name)) {
        if (untried.empty())
          untried = fmt::format("`{}`, from when {} was published, may work", change.str(),
                                fault.package);
        continue;
      }
      Project other = job_.project;
      for (auto* list : {&other.packages, &other.constraints, &other.overrides}) {
        std::erase_if(*list, [&](const Requirement& each) { return each.name == change.name; });
      }
      other.packages.push_back(change);
      const auto result = ++tries > kMostSuggestions ? std::nullopt : attempt(other, lock.repairs);
      if (result && !result->verdict.is_broken())
        return fmt::format("it works with `{}=={}`", change.name,
                           result->lock.version_of(change.name)->str());
    }
    return untried;
  }

  Error refusal(const Attempt& first, const Attempt& best) {
    workspace_.store().cache_folder("failed");
    replace_file(failed_lock_file(workspace_), format_lock(first.lock));
    std::vector<Fault> faults = best.verdict.faults;
    std::erase_if(faults, [](const Fault& each) { return each.is_minor; });
    Strings lines;
    for (const Fault& fault : faults) lines.push_back(fault.text);
    const Fault& fault = faults.front();
    if (furthest_ && furthest_->verdict.is_broken()) {
      lines.push_back(
          fmt::format("and with `{}`, {}", furthest_->lock.repairs.back().requirement.str(),
                      std::ranges::find(furthest_->verdict.faults, false, &Fault::is_minor)->text));
    }
    std::string hint = fault.package.empty() ? "" : suggestion(fault, best.lock);
    if (hint.empty()) hint = fault.fix;
    if (hint.empty() && !fault.missing_module.empty())
      hint = fmt::format("add the package that has the module `{}`", fault.missing_module);
    if (hint.empty())
      hint = "envctl found no release that works; `envctl why NAME` says what needs a package";
    return Error("the new environment would not work, so nothing was changed:\n  {}",
                 fmt::join(lines, "\n  "))
        .hint("{}. `--allow-broken` installs it anyway", hint)
        .with_kind(Error::Kind::broken)
        .about(fault.package);
  }

  void report(const Lock& first, const Attempt& best) const {
    Reporter& reporter = workspace_.reporter();
    for (const Repair& repair : best.lock.repairs) {
      const auto is_it = [&](const Repair& old) {
        return old.requirement.str() == repair.requirement.str();
      };
      if (std::ranges::any_of(first.repairs, is_it)) continue;
      const Record* record = best.lock.provider_of(repair.requirement.name);
      const std::string label = record != nullptr ? record->label() : repair.requirement.str();
      reporter.note(
          repair.kind == Repair::Kind::add
              ? fmt::format("Added {}, because {}", label, repair.reason)
              : fmt::format("Held back {}, because {}", label, split_lines(repair.reason).front()));
    }
    for (const Fault& fault : best.verdict.faults)
      reporter.warn(fault.fix.empty() ? fault.text : fmt::format("{}; {}", fault.text, fault.fix));
    for (const std::string& warning : best.verdict.warnings) reporter.warn(warning);
  }

  const Workspace& workspace_;
  const RepairJob& job_;
  /// Only one is kept at a time, since a cluster's quota of files is small.
  std::optional<Draft> draft_;
  /// The text of its lock, once a round has made another.
  std::string drafted_;
  /// The last attempt that got past a fault, and then met one that could not be repaired.
  std::optional<Attempt> furthest_;
  std::vector<Fault> given_up_;
  int rounds_ = 0;
};

}  // namespace

Installed install_and_repair(const Workspace& workspace, const RepairJob& job, const Lock& lock,
                             const std::string& lock_text) {
  Installed installed = RepairLoop(workspace, job).run(lock, lock_text);
  try_remove(failed_lock_file(workspace));
  return installed;
}

std::optional<Lock> last_failed_lock(const Workspace& workspace) {
  const Path file = failed_lock_file(workspace);
  return is_file(file) ? std::optional(read_lock(file)) : std::nullopt;
}

}  // namespace envctl::ops
