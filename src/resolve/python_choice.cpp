#include "resolve/python_choice.hpp"

#include <list>

#include "resolve/search.hpp"
#include "solve/attempt.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::resolve {
namespace {

// The releases of a series that are at hand with no question to conda-forge.
std::vector<Version> known_pythons(const std::string& series, const Kept& kept,
                                   const Manifest& manifest) {
  std::vector<Version> versions;
  const auto add = [&](const Record& record) {
    const Version* version = record.version_as(solve::kPython);
    if (version != nullptr && version->leading(2) == series) versions.push_back(*version);
  };
  for (const Record* record : manifest.offering(solve::kPython)) add(*record);
  std::ranges::for_each(kept.records, add);
  return versions;
}

class PythonChoice {
 public:
  PythonChoice(const Input& input, const Kept& kept, const solve::Goal& goal, Providers& providers)
      : input_(input), kept_(kept), goal_(goal), providers_(providers) {}

  Answer<solve::Solution> choose() {
    const Strings candidates = python_candidates(goal_, kept_, input_.manifest);
    for (const std::string& series : candidates) {
      if (series != candidates.front() && !is_worth_trying(series)) continue;
      Search search = search_under(series);
      Answer<Misfits> misfits = search.start();
      if (misfits && !misfits->empty()) {
        postponed_.push_back({std::move(search), std::move(*misfits)});
        continue;
      }
      auto answer = misfits ? search.finish() : misfits.conflict();
      if (answer || is_hopeless(answer.conflict())) return answer;
    }
    postponed_.sort(
        [](const Postponed& a, const Postponed& b) { return a.misfits.size() < b.misfits.size(); });
    for (auto& [search, misfits] : postponed_) {
      search.prefer_wheels(misfits);
      auto answer = search.finish();
      if (answer || is_hopeless(answer.conflict())) return answer;
    }
    return *failure_;
  }

 private:
  // A search that would build from source what has wheels for another Python.
  struct Postponed {
    Search search;
    Misfits misfits;
  };

  bool is_worth_trying(const std::string& series) const {
    const auto has_wheel = [&](const auto& misfit) { return misfit.second.contains(series); };
    if (!postponed_.empty()) return std::ranges::any_of(postponed_.front().misfits, has_wheel);
    // Another Python from conda-forge takes seconds, and helps only packages that are too old.
    return !known_pythons(series, kept_, input_.manifest).empty() ||
           (failure_ && failure_->refusal.subject() == solve::kPython && solves_alone(series));
  }

  bool solves_alone(const std::string& series) const {
    IndexQuery query{.python = Version::parse(series + ".99"),
                     .arch = input_.manifest.arch(),
                     .glibc = usable_glibc(goal_, input_.manifest),
                     .overrides = goal_.overrides,
                     .indexes = input_.project.indexes,
                     .exclude_newer = input_.project.exclude_newer};
    std::ranges::copy_if(goal_.packages, std::back_inserter(query.requirements),
                         [&](const Requirement& each) {
                           return input_.manifest.is_on_indexes(each.name) && each.url.empty();
                         });
    return static_cast<bool>(providers_.resolve_on_indexes(query));
  }

  Search search_under(const std::string& series) const {
    const auto python =
        goal_.has_base()
            ? std::ranges::find(goal_.extra, solve::kPython, &Record::name)->version.leading(2)
            : series;
    const bool uses_kept = kept_.python && kept_.python->leading(2) == python;
    return {input_, kept_, for_python(goal_, series), uses_kept, providers_};
  }

  // Whether no other Python can help. If one may, the conflict is kept for the refusal.
  bool is_hopeless(Conflict& conflict) {
    if (conflict.is_final()) return true;
    if (failure_) {
      // That a release has no wheel for one Python is not why it fails under another.
      if (failure_->refusal.subject() == solve::kPython &&
          conflict.refusal.subject() != solve::kPython)
        failure_ = conflict;
      return false;
    }
    failure_ = conflict;
    // What fails under every Python is best explained with none of them chosen.
    solve::Goal any = goal_;
    any.gaps = input_.offline ? solve::Gaps::ordinary : solve::Gaps::outline;
    any.decided = input_.manifest.names.held;
    any.extra.insert(any.extra.end(), kept_.records.begin(), kept_.records.end());
    if (solve::attempt(input_.manifest, any)) return false;
    conflict = solve::conflict_of(input_.manifest, any);
    return true;
  }

  const Input& input_;
  const Kept& kept_;
  const solve::Goal& goal_;
  Providers& providers_;
  std::list<Postponed> postponed_;
  std::optional<Conflict> failure_;
};

}  // namespace

Strings python_candidates(const solve::Goal& goal, const Kept& kept, const Manifest& manifest) {
  if (goal.has_base()) return {""};
  const auto is_allowed = [&](const Version& version) {
    const auto allows = [&](const Requirement& each) {
      return (each.name != solve::kPython && each.name != solve::kCondaPython) ||
             each.versions.contains(version);
    };
    return std::ranges::all_of(goal.packages, allows) &&
           std::ranges::all_of(goal.needs, allows, &Dependency::requirement) &&
           std::ranges::all_of(goal.constraints, allows, &Dependency::requirement);
  };
  Strings order = manifest.names.pythons;
  if (kept.python) order.insert(order.begin(), kept.python->leading(2));
  Strings candidates;
  for (const std::string& series : order) {
    std::vector<Version> versions = known_pythons(series, kept, manifest);
    if (versions.empty()) versions.push_back(Version::parse(series + ".99"));
    if (std::ranges::any_of(versions, is_allowed) && !contains(candidates, series))
      candidates.push_back(series);
  }
  return candidates.empty() ? Strings{""} : candidates;
}

Answer<solve::Solution> search_pythons(const Input& input, const Kept& kept,
                                       const solve::Goal& goal, Providers& providers) {
  return PythonChoice(input, kept, goal, providers).choose();
}

}  // namespace envctl::resolve
