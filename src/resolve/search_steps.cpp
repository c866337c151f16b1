// The steps of a search that use libsolv and the providers. search.cpp decides their order.
#include "model/marker.hpp"
#include "resolve/conda_query.hpp"
#include "resolve/releases.hpp"
#include "resolve/search.hpp"
#include "solve/attempt.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::resolve {
namespace {

// Real requests take a handful. Each further level of sources that need others to build takes one.
constexpr int kMostQuestions = 60;

std::vector<Record> answer_of_conda(Providers& providers, const CondaQuery& query,
                                    const StackNames& names) {
  try {
    return providers.resolve_on_conda(query);
  } catch (Error& error) {
    const auto is_all_it_asks = [&](const std::string& name) {
      const std::string key = as_conda({.name = name}, names).name;
      return name != solve::kPython && contains(query.requirements, key, &Requirement::name) &&
             std::ranges::all_of(query.requirements, [&](const Requirement& each) {
               return each.name == key || each.name == solve::kCondaPython;
             });
    };
    const auto held = std::ranges::find_if(names.held, is_all_it_asks);
    if (error.kind() != Error::Kind::conflict || held == names.held.end()) throw;
    throw std::move(error).hint(
        "conda-forge lacks some releases of {}; take another, or name an index that has this one",
        *held);
  }
}

}  // namespace

solve::Goal Search::outline_goal(const State& state) const {
  solve::Goal goal = goal_;
  goal.gaps = solve::Gaps::outline;
  goal.decided = manifest_.names.held;
  goal.needs.insert(goal.needs.end(), state.conda_builds.begin(), state.conda_builds.end());
  goal.constraints.insert(goal.constraints.end(), state.limits.begin(), state.limits.end());
  for (const Record& record : state.conda) goal.extra.push_back(found_.latest(record));
  for (Record& record : found_.direct_references()) {
    goal.decided.push_back(record.name);
    goal.extra.push_back(std::move(record));
  }
  return goal;
}

solve::Goal Search::whole_goal(const State& state) const {
  solve::Goal goal = outline_goal(state);
  goal.gaps = input_.offline ? solve::Gaps::ordinary : solve::Gaps::on_demand;
  goal.needs = goal_.needs;
  std::vector<Record> chosen;
  chosen.reserve(state.chosen.size());
  for (const Record& record : state.chosen) chosen.push_back(found_.latest(record));
  if (state.has_asked) {
    merge_interchangeable(chosen, goal, manifest_);
    add_cuda_labels(chosen, goal, manifest_.names);
  }
  for (Record& record : chosen) {
    // The index was told of the locked version, and has chosen otherwise for a reason.
    const Record* locked = input_.previous != nullptr && state.has_asked
                               ? input_.previous->provider_of(record.name)
                               : nullptr;
    if (locked != nullptr) goal.preferred.erase(solve::identity_of(*locked));
    goal.preferred.insert(solve::identity_of(record));
    std::erase_if(goal.extra, [&](const Record& each) { return same_identity(each, record); });
    goal.extra.push_back(std::move(record));
  }
  // Conda's torch needs conda's fsspec by that name, and is content with PyPI's in its place.
  for (Record& record : goal.extra) {
    const auto name = state.conda_names.find(record.key());
    if (name == state.conda_names.end() || record.version_as(name->second) != nullptr) continue;
    record.provides.push_back({name->second, record.version});
  }
  // The manifest has no dates, so only what the index has chosen may come from it.
  if (!input_.project.exclude_newer.empty()) {
    goal.is_hidden = [this](const Record& each) {
      return (each.source == Source::pypi && !manifest_.is_from_site(each)) ||
             goal_.is_hidden(each);
    };
  }
  return goal;
}

bool Search::place(const std::vector<Requirement>& needs) {
  bool is_new = false;
  for (const Requirement& wanted : needs) {
    if (wanted.url.empty() || !wanted.marker.empty()) continue;
    if (contains(found_.direct_references(), wanted.name, &Record::name)) continue;
    is_new = true;
    const auto kept = std::ranges::find(kept_.for_python, wanted.name, &Record::name);
    if (uses_kept_ && kept != kept_.for_python.end() && is_direct_reference(*kept)) {
      found_.keep_direct(*kept);
    } else {
      found_.add_direct(
          providers_.direct_reference(wanted, contains(input_.project.editable, wanted.name)));
    }
  }
  return is_new;
}

bool Search::ask_conda(State& state, const solve::Solution& solution) {
  const size_t asked = state.conda_needs.size();
  for (Requirement& wanted : conda_needs_of(solution, goal_, manifest_, input_.project.indexes)) {
    if (!contains(state.conda_needs, wanted.str(), &Requirement::str))
      state.conda_needs.push_back(std::move(wanted));
  }
  if (state.conda_needs.size() == asked) return false;
  const CondaQuery query = make_conda_query(state.conda_needs, solution.lock, goal_, manifest_);
  take_conda_answer(state, answer_of_conda(providers_, query, manifest_.names));
  return true;
}

void Search::take_conda_answer(State& state, std::vector<Record> answer) {
  for (Record& package : answer) {
    if (manifest_.find(package) != nullptr || contains(state.conda, package.file, &Record::file))
      continue;
    state.conda.push_back(found_.add_conda(std::move(package)));
  }
}

bool Search::learn_from(State& state, const solve::Solution& solution) {
  if (place(solution.unresolved) || (!input_.offline && ask_conda(state, solution))) return true;
  // A source may be built to learn its metadata, which takes a lock that could be installed.
  Lock lock = solution.lock;
  lock.request = input_.project.request();
  lock.base = input_.base;
  return found_.complete(lock);
}

solve::Solution Search::outline(State& state) {
  for (bool has_forgotten = false;;) {
    const solve::Goal goal = outline_goal(state);
    if (auto solution = solve::attempt(manifest_, goal)) {
      if (!learn_from(state, *solution)) return *std::move(solution);
    } else if (!state.conda.empty() && !std::exchange(has_forgotten, true)) {
      // They were chosen for another stack, and conda-forge may have builds for this one.
      state.conda.clear();
      state.conda_needs.clear();
    } else {
      throw solve::conflict_error(manifest_, goal);
    }
  }
}

Search::Outcome Search::solve_whole(State& state) {
  while (true) {
    auto solution = solve::attempt(manifest_, whole_goal(state));
    if (!solution || !learn_from(state, *solution)) return solution;
  }
}

void Search::take_answer(State& state, const Question& question, IndexAnswer answer) {
  state.chosen.clear();
  state.has_asked = true;
  for (const Capability& each : answer.known) {
    const Record& record = question.record_of(each);
    if (!contains(state.chosen, record.key(), &Record::key)) state.chosen.push_back(record);
  }
  for (Record& release : answer.found) {
    // As uv does, envctl takes a release on a later Python than it names, if no other will do.
    for (Dependency& each : release.depends) {
      Specifier& pythons = each.requirement.versions;
      if (each.requirement.name != solve::kPython || pythons.contains(question.query.python))
        continue;
      for (const std::string& series : manifest_.names.pythons) {
        if (pythons.contains(Version::parse(series + ".99"))) misfits_[release.name].insert(series);
      }
      pythons = {};
    }
    state.chosen.push_back(found_.add_release(std::move(release)));
  }
}

bool Search::ask_index(State& state, bool for_target) {
  if (++questions_ > kMostQuestions) return false;
  try {
    const solve::Solution frame = outline(state);
    const solve::Goal goal = outline_goal(state);
    for (const Record& record : frame.lock.packages) {
      for (const Capability& each : record.distributions()) {
        if (contains(manifest_.names.held, each.name) && !record.outside &&
            record.source != Source::base)
          state.filtered.insert(each.name);
        const bool is_replaceable =
            !manifest_.guards(record) && !contains(goal.packages, record.key(), &Requirement::name);
        if (record.source == Source::conda_forge && is_replaceable)
          state.conda_names[each.name] = record.key();
      }
    }
    std::map<std::string, std::set<std::string>> viable;
    for (const std::string& name : for_target ? state.filtered : std::set<std::string>()) {
      viable[name] = solve::viable_providers(manifest_, goal, name);
    }
    Question question = make_question({input_, kept_, goal, frame, state.needs, viable});
    question.query.wheels_only = wheels_only_;
    last_query_ = question.query;
    take_answer(state, question, providers_.resolve_on_indexes(question.query));
    return true;
  } catch (Error& error) {
    if (error.kind() != Error::Kind::conflict) throw;
    const Strings relaxed = found_.relax_build_requirements(state.chosen);
    std::erase_if(state.needs,
                  [&](const Requirement& each) { return contains(relaxed, each.str()); });
    if (!relaxed.empty()) return ask_index(state, for_target);
    if (!failure_) failure_ = std::move(error);
    return false;
  }
}

}  // namespace envctl::resolve
