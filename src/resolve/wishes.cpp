#include "resolve/wishes.hpp"

#include "resolve/python_choice.hpp"
#include "solve/attempt.hpp"
#include "solve/explain.hpp"

namespace envctl::resolve {
namespace {

// The built-in profiles, and most small changes, need no provider at all.
std::optional<solve::Solution> solve_with_what_is_known(const Input& input, const Kept& kept,
                                                        solve::Goal goal,
                                                        size_t most_pythons = SIZE_MAX) {
  const auto is_unknown = [&](const Requirement& wanted) {
    const auto has_it = [&](const Record& each) { return each.version_as(wanted.name) != nullptr; };
    return !wanted.url.empty() || (wanted.marker.empty() && !input.manifest.guards(wanted.name) &&
                                   std::ranges::none_of(goal.extra, has_it) &&
                                   input.manifest.offering(wanted.name).empty());
  };
  const bool has_found_any = std::ranges::any_of(kept.for_python, &Record::outside);
  if (has_found_any || !input.project.exclude_newer.empty() ||
      std::ranges::any_of(goal.packages, is_unknown))
    return std::nullopt;
  goal.extra.insert(goal.extra.end(), kept.records.begin(), kept.records.end());
  Strings pythons = python_candidates(goal, kept, input.manifest);
  pythons.resize(std::min(pythons.size(), most_pythons));
  auto solution = solve::solve_without_gaps(input.manifest, goal, pythons);
  return solution && (input.offline || !wants_index(input, kept, solution->lock)) ? solution
                                                                                  : std::nullopt;
}

solve::Goal with_wishes(solve::Goal goal, const std::vector<Wish>& wishes) {
  for (const Wish& each : wishes)
    goal.needs.push_back({each.requirement, "it is taken if possible"});
  return goal;
}

class WishSolver {
 public:
  WishSolver(const Input& input, const Kept& kept, solve::Goal goal, Providers& providers)
      : input_(input), kept_(kept), goal_(std::move(goal)), providers_(providers) {}

  Answer<solve::Solution> run() && {
    auto solution = grant(input_.manifest.wishes_of(goal_.profile, goal_.packages));
    if (!solution) return solution;
    follow_preferences(*solution);
    solution->notices = std::move(notices_);
    return solution;
  }

 private:
  Answer<solve::Solution> solve(const solve::Goal& goal) const {
    auto known = solve_with_what_is_known(input_, kept_, goal);
    return known ? *std::move(known) : search_pythons(input_, kept_, goal, providers_);
  }

  // It leaves open all that a provider could bring, so a conflict in it needs no network to be
  // seen.
  solve::Goal at_first_sight(solve::Goal goal) const {
    goal.gaps = solve::Gaps::on_demand;
    goal.extra.insert(goal.extra.end(), kept_.records.begin(), kept_.records.end());
    return goal;
  }

  void leave_out(const Wish& wish, std::string_view reason) {
    notices_.push_back(fmt::format("Leaving out {}, because{}\n{}", wish.requirement.name, reason,
                                   wish.otherwise));
  }

  // Each is held to the manifest's release if that will do, since that is the one that was tried.
  std::vector<Wish> plausible(const std::vector<Wish>& wishes) {
    std::vector<Wish> kept;
    for (const Wish& wish : wishes) {
      kept.push_back(wish);
      const solve::Goal goal = at_first_sight(with_wishes(goal_, kept));
      const auto solution = solve::attempt(input_.manifest, goal);
      if (!solution) {
        const Strings lines = solve::explain(solve::make_problem(input_.manifest, goal)).lines;
        leave_out(wish, fmt::format("\n  {}", fmt::join(lines, "\n  ")));
        kept.pop_back();
      } else if (const auto version = solution->lock.version_of(wish.requirement.name)) {
        kept.back().requirement.versions = Specifier::parse("==" + version->str());
      }
    }
    return kept;
  }

  Answer<solve::Solution> grant(std::vector<Wish> wishes) {
    if (wishes.empty()) return solve(goal_);
    auto known = solve_with_what_is_known(input_, kept_, with_wishes(goal_, wishes), 1);
    if (!known) wishes = plausible(wishes);
    auto all = known ? *std::move(known) : solve(with_wishes(goal_, wishes));
    if (all || wishes.empty()) {
      goal_ = with_wishes(goal_, wishes);
      return all;
    }
    auto solution = solve(goal_);
    for (const Wish& wish : solution ? wishes : std::vector<Wish>()) {
      auto wider = wishes.size() > 1 ? solve(with_wishes(goal_, {wish})) : all;
      if (!wider) {
        leave_out(wish, fmt::format(" {}", wider.conflict().refusal.what()));
        continue;
      }
      goal_ = with_wishes(goal_, {wish});
      solution = std::move(wider);
    }
    return solution;
  }

  // A package that the user named may hold a newer torch, as much as a pin does.
  bool steps_back(const Lock& before, const Lock& after, const Record& owner) const {
    const auto is_older = [&](const std::string& name) {
      return after.version_of(name) < before.version_of(name);
    };
    return is_older(owner.name) ||
           std::ranges::any_of(goal_.packages, [&](const Requirement& each) {
             return !input_.manifest.guards(each.name) &&
                    !contains(input_.manifest.names.family, each.name) && is_older(each.name);
           });
  }

  void follow_preferences(solve::Solution& solution) {
    const Lock first = solution.lock;
    for (const Record& owner : first.packages) {
      if (owner.source() == Source::base) continue;
      for (Dependency range : input_.manifest.preferences_of(owner)) {
        const std::string name = range.requirement.name;
        const Record* chosen = solution.lock.provider_of(name);
        if (chosen == nullptr || chosen->satisfies(range.requirement) ||
            !marker_holds(std::exchange(range.requirement.marker, ""), solution.lock.interpreter()))
          continue;
        solve::Goal goal = goal_;
        goal.constraints.push_back(range);
        if (!solve::attempt(input_.manifest, at_first_sight(goal))) continue;
        auto other = solve(goal);
        if (!other || steps_back(solution.lock, other->lock, owner)) continue;
        goal_ = std::move(goal);
        solution = std::move(*other);
        notices_.push_back(fmt::format("Taking `{}` for {}: {}", range.requirement.str(),
                                       owner.label(), range.reason));
      }
    }
  }

  const Input& input_;
  const Kept& kept_;
  /// With all that has been granted.
  solve::Goal goal_;
  Providers& providers_;
  Strings notices_;
};

}  // namespace

Answer<solve::Solution> solve_with_wishes(const Input& input, const Kept& kept,
                                          const solve::Goal& goal, Providers& providers) {
  return WishSolver(input, kept, goal, providers).run();
}

}  // namespace envctl::resolve
