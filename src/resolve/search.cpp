#include "resolve/search.hpp"

#include "resolve/conda_query.hpp"
#include "solve/attempt.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::resolve {
namespace {

Conflict nothing_found(const solve::Solution& solution) {
  const Requirement& wanted = solution.unresolved.front();
  const Record* own = solution.lock.provider_of(wanted.name);
  if (own != nullptr && is_direct_reference(*own)) {
    return {Error("`{}` is needed, and the project's own is {}", wanted.str(), own->label())
                .hint("name another revision of it, or another version of what needs it"),
            {wanted.name}};
  }
  return {Error("nothing was found for {}", fmt::join(to_strings(solution.unresolved), ", "))
              .hint("ask for an exact version of it, or give its wheel by path"),
          {wanted.name}};
}

Conflict offline_refusal(const solve::Solution& solution, const Manifest& manifest) {
  const Requirement& first = solution.unresolved.front();
  const Record* own = solution.lock.provider_of(first.name);
  if (own != nullptr && is_direct_reference(*own)) return nothing_found(solution);
  const auto near = manifest.likely_meant(first.name);
  return {.refusal = Error("`{}` cannot be resolved offline: not in the manifest or the lock",
                           fmt::join(to_strings(solution.unresolved), "`, `"))
                         .hint("{}make the lock on a node that has the network, or give envctl the "
                               "wheels with `envctl "
                               "manifest add DIR`",
                               near ? fmt::format("did you mean `{}`? If not, ", *near) : "")
                         .about(first.name),
          .reason = Conflict::Reason::offline};
}

// A capability that a package of PyPI provides is asked for under that package's name.
Requirement as_on_index(Requirement wanted, const Lock& lock, const StackNames& names) {
  const auto found = names.found_as.find(wanted.name);
  if (found == names.found_as.end()) return wanted;
  wanted.name = replace_all(found->second, "{cuda-major}",
                            lock.version_of(solve::kCuda).value_or(Version()).leading(1));
  return wanted;
}

Dependency limit_on(const Capability& release, std::string_view symbol, std::string reason) {
  return {Requirement::parse(fmt::format("{}{}{}", release.name, symbol, release.version.str())),
          std::move(reason)};
}

}  // namespace

Search::Search(const Input& input, const Kept& kept, solve::Goal goal, bool uses_kept,
               Providers& providers)
    : input_(input),
      manifest_(input.manifest),
      kept_(kept),
      goal_(std::move(goal)),
      uses_kept_(uses_kept),
      providers_(providers),
      found_(manifest_, providers) {
  for (const Record& record : kept.records)
    (record.outside ? start_.conda : goal_.extra).push_back(record);
  if (uses_kept)
    std::ranges::remove_copy_if(kept.for_python, std::back_inserter(start_.chosen),
                                is_direct_reference);
}

void Search::note(Conflict conflict) {
  if (!failure_ || (conflict.is_final() && !failure_->is_final())) failure_ = std::move(conflict);
}

// The index was kept from what the target cannot run, and its words for that are a list of
// versions. Without that limit, libsolv can say what is in the way.
void Search::explain_first_failure() {
  State state = start_;
  const std::optional<Conflict> first = std::exchange(failure_, std::nullopt);
  if (!state.filtered.empty() && ask_index(state, false)) {
    const solve::Goal goal = whole_goal(state);
    if (!solve::attempt(manifest_, goal)) failure_ = solve::conflict_of(manifest_, goal);
  }
  if (!failure_) failure_ = first;
}

Answer<Misfits> Search::start() {
  place(goal_.packages);
  const Answer<Outcome> answer = solve_whole(start_);
  if (!answer) return answer.conflict();
  const Outcome& local = *answer;
  if (local && local->unresolved.empty() &&
      (input_.offline || !wants_index(input_, kept_, local->lock))) {
    solution_ = local;
    return Misfits();
  }
  if (input_.offline) {
    return local ? offline_refusal(*local, manifest_)
                 : solve::conflict_of(manifest_, whole_goal(start_));
  }
  if (!ask_index(start_)) {
    if (!failure_->is_final()) explain_first_failure();
    return *failure_;
  }
  std::vector<Capability> sources;
  for (const Record& record : start_.chosen) {
    if (record.outside && record.recipe && !record.evidence)
      sources.push_back({record.name, record.version});
  }
  if (!sources.empty()) misfits_.merge(providers_.pythons_with_wheels(sources, last_query_));
  return misfits_;
}

void Search::prefer_wheels(const Misfits& misfits) {
  for (const auto& [name, pythons] : misfits) {
    wheels_only_.push_back(name);
    if (State state = start_; ask_index(state)) {
      start_ = std::move(state);
    } else {
      wheels_only_.pop_back();
    }
  }
  failure_.reset();
}

Answer<solve::Solution> Search::finish() {
  if (!solution_) solution_ = explore(start_);
  if (solution_) return *solution_;
  return failure_.value_or(Conflict{Error("no set of packages was found in {} tries", questions_)
                                        .hint("give exact versions for more of them")});
}

Search::Outcome Search::ask_and_explore(State state) {
  return ask_index(state) ? explore(std::move(state)) : std::nullopt;
}

const Record* Search::host_of_unsought(const State& state) const {
  for (const Record& record : state.chosen) {
    const Record* host = conda_host_of(found_.latest(record), state.chosen, manifest_.names);
    if (host != nullptr && !state.sought.contains(record.name)) return host;
  }
  return nullptr;
}

Search::Outcome Search::explore(State state) {
  if (const Record* host = host_of_unsought(state)) return try_conda_builds(state, *host);
  const size_t asked = state.conda_needs.size();
  Answer<Outcome> answer = solve_whole(state);
  if (!answer) {
    note(answer.conflict());
    state.conda_needs.resize(asked);
    return try_older_cpu_build(std::move(state));
  }
  Outcome solution = std::move(*answer);
  // Only now is it known which sdists have native code.
  if (const Record* host = host_of_unsought(state)) return try_conda_builds(state, *host);
  if (!solution) {
    const solve::Goal goal = whole_goal(state);
    const solve::Explanation conflict = solve::explain(solve::make_problem(manifest_, goal));
    if (!failure_) failure_ = solve::conflict_of(manifest_, goal, conflict);
    return try_branches(state, conflict);
  }
  for (const Dependency& each : state.limits) solution->reasons.push_back(each.reason);
  if (solution->unresolved.empty()) return solution;
  const size_t known = state.needs.size();
  for (const Requirement& open : solution->unresolved) {
    Requirement wanted = as_on_index(open, solution->lock, manifest_.names);
    // Once a tied package is named, the index applies the ranges of those that need it.
    const bool is_waiting = contains(last_query_.excluded, wanted.name) &&
                            index_of(last_query_.indexes, wanted.name) != nullptr;
    if (is_waiting) wanted.versions = {};
    if (!contains(state.needs, wanted.str(), &Requirement::str))
      state.needs.push_back(std::move(wanted));
  }
  if (state.needs.size() > known) return ask_and_explore(std::move(state));
  note(nothing_found(*solution));
  return std::nullopt;
}

Search::Outcome Search::try_branches(const State& state, const solve::Explanation& conflict) {
  State filtered = state;
  for (const solve::Cause& cause : conflict.causes) {
    for (const auto& [name, version] : cause.record->distributions()) {
      const bool is_held = contains(manifest_.names.held, name);
      if (cause.record->outside || cause.record->source() == Source::base ||
          !manifest_.is_on_indexes(name))
        continue;
      // The manifest's releases may be in the conflict only as what a limit has ruled out.
      const auto chosen = std::ranges::find(state.chosen, name, &Record::name);
      if (chosen != state.chosen.end() && chosen->outside && is_held) continue;
      if (!(is_held || cause.record->recipe) || !filtered.filtered.insert(name).second) continue;
      // With no torch left, releases old enough to do without it would be no answer.
      if (is_held && solve::viable_providers(manifest_, outline_goal(state), name).empty())
        return std::nullopt;
    }
  }
  if (filtered.filtered != state.filtered) return ask_and_explore(std::move(filtered));

  for (const auto& [limit, is_needed] : branches_for(conflict, state.chosen, manifest_)) {
    const auto is_same = [&](const Dependency& each) {
      return each.requirement.str() == limit.requirement.str();
    };
    if (std::ranges::any_of(state.limits, is_same)) continue;
    State next = state;
    next.limits.push_back(limit);
    if (is_needed) next.needs.push_back(limit.requirement);
    if (!ask_index(next)) continue;
    // A dependency gave way, so that conflict is not why the request fails.
    const std::string& name = limit.requirement.name;
    const bool is_dependency = std::ranges::any_of(conflict.causes, [&](const solve::Cause& each) {
      return each.dependency.requirement.name == name;
    });
    const auto limits_it = [&](const Requirement& each) {
      return each.name == name && (!each.versions.empty() || !is_dependency);
    };
    if (!manifest_.guards(name) && std::ranges::none_of(goal_.packages, limits_it))
      failure_.reset();
    if (Outcome solution = explore(std::move(next))) return solution;
  }
  return std::nullopt;
}

// The index knows releases of torch that conda-forge has no CPU build of.
Search::Outcome Search::try_older_cpu_build(State state) {
  const auto lacking = std::ranges::find_if(state.chosen, [&](const Record& each) {
    return contains(manifest_.names.held, each.name) && each.source() == Source::pypi &&
           !each.needs(solve::kCpuOnly);
  });
  if (!goal_.is_cpu_only() || !goal_.use_conda || lacking == state.chosen.end())
    return std::nullopt;
  const std::string name = lacking->name, reason = "conda-forge has no later CPU build that fits";
  const Requirement older =
      as_conda(limit_on({name, lacking->version}, "<", reason).requirement, manifest_.names);
  const auto frame = outline(state);
  if (!frame) return std::nullopt;
  auto answer =
      providers_.resolve_on_conda(make_conda_query({older}, frame->lock, goal_, manifest_));
  if (!answer) return std::nullopt;
  const auto found = std::ranges::find(*answer, older.name, &Record::key);
  if (found == answer->end()) return std::nullopt;
  state.limits.push_back(limit_on({name, found->version}, "<=", reason));
  take_conda_answer(state, std::move(*answer));
  return ask_and_explore(std::move(state));
}

Search::Outcome Search::try_conda_builds(const State& state, const Record& host) {
  const Capability held = host.distributions().front();
  State with = state;
  with.limits.push_back(limit_on(held, "==", "conda-forge's extensions are built for it"));
  with.conda_builds.push_back({{.name = host.key()}, "its extensions need it"});
  for (const Record& release : state.chosen) {
    if (conda_host_of(found_.latest(release), state.chosen, manifest_.names) == nullptr) continue;
    if (!with.sought.insert(release.name).second) continue;
    const auto named = std::ranges::find(goal_.packages, release.name, &Requirement::name);
    Requirement wanted = named != goal_.packages.end() ? *named : Requirement{.name = release.name};
    // conda-forge's old builds do not all say which torch they are for, and PyPI's do.
    const auto pins_host = [&](const Dependency& each) {
      return each.requirement.name == held.name &&
             each.requirement.versions.str().starts_with("==");
    };
    if (wanted.versions.empty() && contains(manifest_.names.family, release.name) &&
        std::ranges::any_of(release.depends, pins_host))
      wanted.versions = Specifier::parse(fmt::format("=={}.*", release.version.leading(2)));
    State trial = with;
    trial.conda_builds.push_back(
        {as_conda(wanted, manifest_.names), "PyPI's build is for PyPI's " + held.name});
    if (const auto frame = outline(trial)) {
      // conda-forge may give that name to another project.
      if (frame->lock.provider_of(release.name) != nullptr) with = std::move(trial);
      continue;
    }
    // Another extension may well work as PyPI has it, which the check will tell.
    if (!contains(manifest_.names.family, release.name)) continue;
    const std::string reason =
        fmt::format("conda-forge has no {}{} for its {} {} and this Python", release.name,
                    wanted.versions.str(), held.name, held.version.str());
    note({Error("{}, and PyPI's is built for PyPI's {}", reason, held.name)
              .hint("ask for another release of either, or name an index that has both"),
          {release.name}});
    State without = state;
    without.limits.push_back(limit_on(held, "!=", reason));
    return ask_and_explore(std::move(without));
  }
  return ask_and_explore(std::move(with));
}

}  // namespace envctl::resolve
