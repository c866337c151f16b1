#include "ops/outside.hpp"

#include "ops/outside_pip.hpp"
#include "solve/attempt.hpp"

namespace envctl::ops {
namespace {

void offer(solve::Request& request, const Record& record) {
  request.preferred.insert(solve::identity_of(record));
  request.extra.push_back(record);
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

}  // namespace

solve::Solution solve_with_pip(const Workspace& workspace, const Manifest& manifest,
                               solve::Request request, const Path& base,
                               const std::vector<Record>& settled) {
  if (!settled.empty()) {
    solve::Request as_before = request;
    for (const Record& record : settled) offer(as_before, record);
    if (const auto solution = solve::attempt(manifest, as_before);
        solution && solution->unresolved.empty()) {
      return solve::solve(manifest, as_before);
    }
  }
  solve::Solution partial = solve::solve(manifest, request);
  if (partial.unresolved.empty()) return partial;
  partial.lock.base = base;

  std::vector<Record> found = ask_pip(workspace, manifest, partial, settled);
  request.preferred.clear();
  for (const Record& chosen : partial.lock.packages) {
    const auto supersedes = [&](const Record& each) {
      return chosen.version_as(each.name) != nullptr;
    };
    if (std::ranges::none_of(found, supersedes))
      request.preferred.insert(solve::identity_of(chosen));
  }
  for (Record& record : found) {
    refuse_if_in_stack(record, manifest, partial.lock);
    stand_in_for_conda(record, partial.lock);
    manifest.apply_rules(record);
    offer(request, record);
  }
  solve::Solution whole = solve::solve(manifest, request);
  if (!whole.unresolved.empty()) {
    throw Error("pip's answer leaves out {}", fmt::join(to_strings(whole.unresolved), ", "))
        .hint("ask for that by name too");
  }
  return whole;
}

}  // namespace envctl::ops
