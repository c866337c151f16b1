#include "ops/outside.hpp"

#include "ops/outfit.hpp"
#include "ops/outside_pip.hpp"
#include "ops/placed.hpp"
#include "ops/sources.hpp"
#include "solve/attempt.hpp"

namespace envctl::ops {
namespace {

// Each round brings in a further level of sources that need others in order to build.
constexpr int kMostRounds = 24;

bool is_placed(const Record& record) {
  return record.outside && record.source != Source::pypi;
}

solve::Request offering(solve::Request request, const std::vector<Record>& records) {
  for (Record record : records) {
    request.preferred.insert(solve::identity_of(record));
    expose_build_requirements(record);
    request.extra.push_back(std::move(record));
  }
  return request;
}

// pip sees the stack as pinned, so this is the second line of defence, and the first against a
// dependency on a part of the stack that nobody asked for.
void refuse_if_in_stack(const Record& found, const Manifest& manifest, const Lock& lock) {
  const Record* ours = lock.provider_of(found.name);
  if (ours != nullptr && manifest.guards(*ours)) {
    throw Error("pip would replace {} with {}", ours->label(), found.label())
        .hint(
            "ask for `{}=={}` yourself if you want that, or for an older version of the package "
            "that needs it",
            found.name, found.version.str());
  }
  if (contains(manifest.stack, found.name)) {
    throw Error("a package that you ask for needs `{}`, which envctl must choose itself",
                found.name)
        .hint("ask for `{}` too, or for a profile that has it", found.name);
  }
}

// Conda's torch needs conda's fsspec by that name, and is content with PyPI's in its place.
void stand_in_for_conda(Record& found, const Lock& lock) {
  const Record* ours = lock.provider_of(found.name);
  if (ours != nullptr && ours->source == Source::conda_forge) {
    found.provides.push_back({ours->key(), found.version});
  }
}

Error left_out(const solve::Solution& solution) {
  return Error("pip's answer leaves out {}", fmt::join(to_strings(solution.unresolved), ", "))
      .hint("ask for an exact version of it, or give its wheel by path");
}

/// Goes back and forth between the solver, pip and the sources until the lock is whole.
class Negotiation {
 public:
  Negotiation(const Workspace& workspace, const Manifest& manifest, solve::Request request,
              const Strings& editable, const std::vector<Record>& settled)
      : workspace_(workspace),
        manifest_(manifest),
        request_(std::move(request)),
        editable_(editable),
        settled_(settled),
        outfitter_(workspace, manifest, request_.use_conda) {}

  solve::Solution conclude(const Path& base) {
    // The solver would not leave these to us if they have the name of a part of the stack.
    for (const Requirement& wanted : request_.packages) {
      if (wanted.marker.empty()) place(wanted);
    }
    for (int round = 0;; ++round) {
      solve::Solution solution = solve::solve(manifest_, offering(request_, found_));
      solution.lock.base = base;
      if (round == kMostRounds) throw left_out(solution);
      if (place_any(solution.unresolved) || outfit_any(solution.lock)) continue;
      if (solution.unresolved.empty()) return solution;
      if (!take_settled()) consult_pip(solution);
    }
  }

 private:
  bool has_placed(const std::string& name) const {
    return std::ranges::any_of(
        found_, [&](const Record& each) { return each.name == name && is_placed(each); });
  }

  void add(Record record) {
    std::erase_if(found_, [&](const Record& each) { return each.name == record.name; });
    found_.push_back(std::move(record));
  }

  bool place(const Requirement& wanted) {
    if (wanted.url.empty() || has_placed(wanted.name)) return false;
    const auto kept = std::ranges::find(settled_, wanted.name, &Record::name);
    if (kept != settled_.end() && is_placed(*kept)) {
      add(*kept);
      return true;
    }
    add(placed_record(workspace_, manifest_, wanted, contains(editable_, wanted.name)));
    if (found_.back().recipe) outfitter_.admit(found_.back());
    return true;
  }

  bool place_any(const std::vector<Requirement>& unresolved) {
    return std::ranges::count_if(unresolved, [&](const auto& each) { return place(each); }) != 0;
  }

  bool outfit_any(const Lock& lock) {
    const auto outfit = [&](Record& record) {
      return record.recipe && lock.provider_of(record.name) != nullptr &&
             outfitter_.advance(record, lock);
    };
    return std::ranges::count_if(found_, outfit) != 0;
  }

  // pip need not be asked if the old lock has all that is missing. Offline it cannot be, so the old
  // lock is taken as far as it goes, and only what is new is refused.
  bool take_settled() {
    std::vector<Record> records = found_;
    for (const Record& each : settled_) {
      if (!is_placed(each) && !contains(records, each.name, &Record::name)) records.push_back(each);
    }
    if (records.size() == found_.size()) return false;
    const auto solution = solve::attempt(manifest_, offering(request_, records));
    if (!solution || !(solution->unresolved.empty() || workspace_.fetch_options().offline))
      return false;
    found_ = std::move(records);
    return true;
  }

  void consult_pip(solve::Solution partial) {
    // A local package's version may be unknown until pip has brought its build requirements.
    const auto is_ours = [&](const Requirement& each) { return has_placed(each.name); };
    if (std::ranges::all_of(partial.unresolved, is_ours)) {
      const Requirement& wanted = partial.unresolved.front();
      throw Error("`{}` is needed, and the project's own is {}", wanted.str(),
                  partial.lock.provider_of(wanted.name)->label())
          .hint("name another revision of it, or another version of what needs it");
    }
    std::erase_if(partial.unresolved, is_ours);
    std::vector<Record> answer = ask_pip(workspace_, manifest_, partial, settled_);
    if (answer.empty()) throw left_out(partial);
    std::erase_if(answer, [&](const Record& each) { return has_placed(each.name); });

    request_.preferred.clear();
    for (const Record& chosen : partial.lock.packages) {
      const auto supersedes = [&](const Record& each) {
        return chosen.version_as(each.name) != nullptr;
      };
      if (std::ranges::none_of(answer, supersedes)) {
        request_.preferred.insert(solve::identity_of(chosen));
      }
    }
    for (Record& record : answer) {
      refuse_if_in_stack(record, manifest_, partial.lock);
      stand_in_for_conda(record, partial.lock);
      manifest_.apply_rules(record);
      if (record.recipe) outfitter_.admit(record);
      add(std::move(record));
    }
  }

  const Workspace& workspace_;
  const Manifest& manifest_;
  solve::Request request_;
  const Strings& editable_;
  const std::vector<Record>& settled_;
  Outfitter outfitter_;
  /// The outside records so far, one for each name.
  std::vector<Record> found_;
};

}  // namespace

solve::Solution solve_with_pip(const Workspace& workspace, const Manifest& manifest,
                               solve::Request request, const Path& base, const Strings& editable,
                               const std::vector<Record>& settled) {
  if (!settled.empty()) {
    const solve::Request as_before = offering(request, settled);
    if (const auto solution = solve::attempt(manifest, as_before);
        solution && solution->unresolved.empty()) {
      return solve::solve(manifest, as_before);
    }
  }
  return Negotiation(workspace, manifest, std::move(request), editable, settled).conclude(base);
}

}  // namespace envctl::ops
