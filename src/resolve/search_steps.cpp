// The steps of a search that use libsolv and the providers. search.cpp decides their order.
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

// The client cannot know what else would do.
Conflict with_advice(Conflict conflict, const CondaQuery& query, const Manifest& manifest) {
  const StackNames& names = manifest.names;
  const auto is_all_it_asks = [&](const std::string& name) {
    const std::string key = as_conda({.name = name}, names).name;
    return name != solve::kPython && contains(query.requirements, key, &Requirement::name) &&
           std::ranges::all_of(query.requirements, [&](const Requirement& each) {
             return each.name == key || each.name == solve::kCondaPython;
           });
  };
  const auto nvcc = names.found_as.find(std::string(solve::kNvcc));
  if (const auto held = std::ranges::find_if(names.held, is_all_it_asks);
      held != names.held.end()) {
    std::move(conflict.refusal)
        .hint(
            "conda-forge lacks some releases of {}; take another, or name an index that has this "
            "one",
            *held);
  } else if (nvcc != names.found_as.end() &&
             contains(query.requirements, nvcc->second, &Requirement::name)) {
    std::move(conflict.refusal)
        .hint(
            "a source build needs nvcc: name the site's CUDA toolkit as `cuda-home` in "
            "envctl.toml, "
            "and run `envctl create` on an {} node",
            manifest.arch());
  }
  return conflict;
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
      return (each.source() == Source::pypi && !manifest_.is_from_site(each)) ||
             goal_.is_hidden(each);
    };
    // Nor may conda-forge's build of a later release take the place of that choice.
    for (const Record& each : state.has_asked ? state.chosen : std::vector<Record>()) {
      const bool is_held = goal.is_cpu_only() && contains(manifest_.names.held, each.name);
      if (each.source() != Source::pypi || (!is_held && !state.conda_names.contains(each.name)))
        continue;
      (is_held ? goal.needs : goal.constraints)
          .push_back({Requirement::parse(each.name + "<=" + each.version.without_local().str()),
                      "later ones are from after " + input_.project.exclude_newer});
    }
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

Answer<bool> Search::ask_conda(State& state, const solve::Solution& solution) {
  const size_t asked = state.conda_needs.size();
  for (Requirement& wanted : conda_needs_of(solution, goal_, manifest_, input_.project.indexes)) {
    if (!contains(state.conda_needs, wanted.str(), &Requirement::str))
      state.conda_needs.push_back(std::move(wanted));
  }
  if (state.conda_needs.size() == asked) return false;
  const CondaQuery query = make_conda_query(state.conda_needs, solution.lock, goal_, manifest_);
  auto answer = providers_.resolve_on_conda(query);
  if (!answer) return with_advice(answer.conflict(), query, manifest_);
  take_conda_answer(state, std::move(*answer));
  return true;
}

void Search::take_conda_answer(State& state, std::vector<Record> answer) {
  for (Record& package : answer) {
    if (manifest_.find(package) != nullptr || contains(state.conda, package.file, &Record::file))
      continue;
    state.conda.push_back(found_.add_conda(std::move(package)));
  }
}

Answer<bool> Search::learn_from(State& state, const solve::Solution& solution) {
  if (place(solution.unresolved)) return true;
  if (auto learned = input_.offline ? false : ask_conda(state, solution); !learned || *learned)
    return learned;
  // A source may be built to learn its metadata, which takes a lock that could be installed.
  Lock lock = solution.lock;
  lock.request = input_.project.request();
  lock.base = input_.base;
  return found_.complete(lock);
}

Answer<solve::Solution> Search::outline(State& state) {
  for (bool has_forgotten = false;;) {
    const solve::Goal goal = outline_goal(state);
    if (auto solution = solve::attempt(manifest_, goal)) {
      const Answer<bool> learned = learn_from(state, *solution);
      if (!learned) return learned.conflict();
      if (!*learned) return *std::move(solution);
    } else if (!state.conda.empty() && !std::exchange(has_forgotten, true)) {
      // They were chosen for another stack, and conda-forge may have builds for this one.
      state.conda.clear();
      state.conda_needs.clear();
    } else {
      return solve::conflict_of(manifest_, goal);
    }
  }
}

Answer<Search::Outcome> Search::solve_whole(State& state) {
  while (true) {
    auto solution = solve::attempt(manifest_, whole_goal(state));
    const Answer<bool> learned = solution ? learn_from(state, *solution) : false;
    if (!learned) return learned.conflict();
    if (!*learned) return solution;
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
      each.reason = fmt::format("it is made for Python {}", std::exchange(pythons, {}).str());
    }
    state.chosen.push_back(found_.add_release(std::move(release)));
  }
}

std::optional<Conflict> Search::put_question(State& state, bool for_target) {
  const auto frame = outline(state);
  if (!frame) return frame.conflict();
  const solve::Goal goal = outline_goal(state);
  for (const Record& record : frame->lock.packages) {
    for (const Capability& each : record.distributions()) {
      if (contains(manifest_.names.held, each.name) && !record.outside &&
          record.source() != Source::base)
        state.filtered.insert(each.name);
      const bool is_replaceable =
          !manifest_.guards(record) && !contains(goal.packages, record.key(), &Requirement::name);
      if (record.source() != Source::conda_forge || !is_replaceable) continue;
      state.conda_names[each.name] = record.key();
      const auto rules_it_out = [&](const Dependency& limit) {
        return limit.requirement.name == each.name && !record.satisfies(limit.requirement);
      };
      if (std::ranges::any_of(goal.constraints, rules_it_out) &&
          !contains(state.needs, each.name, &Requirement::name))
        state.needs.push_back({.name = each.name});
    }
  }
  std::map<std::string, std::set<std::string>> viable;
  for (const std::string& name : for_target ? state.filtered : std::set<std::string>()) {
    viable[name] = solve::viable_providers(manifest_, goal, name);
  }
  Question question = make_question({input_, kept_, goal, *frame, state.needs, viable});
  question.query.wheels_only = wheels_only_;
  // Under an old hold-back, a new request could be met by going back to sources with no bounds.
  for (const Repair& each : input_.previous != nullptr ? input_.previous->repairs : Repairs()) {
    const Record* locked = input_.previous->provider_of(each.requirement.name);
    if (each.kind == Repair::Kind::hold_back && locked != nullptr && locked->is_wheel() &&
        contains(input_.repairs, each.spec(), &Repair::spec))
      question.query.wheels_only.push_back(locked->name);
  }
  last_query_ = question.query;
  auto answer = providers_.resolve_on_indexes(question.query);
  if (!answer) return answer.conflict();
  take_answer(state, question, std::move(*answer));
  return std::nullopt;
}

bool Search::ask_index(State& state, bool for_target) {
  while (++questions_ <= kMostQuestions) {
    std::optional<Conflict> conflict = put_question(state, for_target);
    if (!conflict) return true;
    const Strings relaxed = found_.relax_build_requirements(state.chosen);
    std::erase_if(state.needs,
                  [&](const Requirement& each) { return contains(relaxed, each.str()); });
    if (!relaxed.empty()) continue;
    note(*std::move(conflict));
    break;
  }
  return false;
}

}  // namespace envctl::resolve
