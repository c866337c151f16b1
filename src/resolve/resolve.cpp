#include "resolve/resolve.hpp"

#include "resolve/held_packages.hpp"
#include "resolve/wishes.hpp"
#include "solve/platform.hpp"
#include "solve/remedy.hpp"

namespace envctl::resolve {
namespace {

// Left to an index, `cpu` would install a stranger's package of that name.
void refuse_profiles_as_packages(const Project& project, const Manifest& manifest) {
  for (const Requirement& wanted : project.packages) {
    if (wanted.str() != wanted.name || !contains(manifest.profiles, wanted.name, &Profile::name))
      continue;
    if (manifest.guards(wanted.name) || !manifest.offering(wanted.name).empty()) continue;
    throw Error("`{}` is a profile", wanted.name)
        .hint("write `--profile {0}`; for PyPI's package of that name, write `{0}>0`", wanted.name)
        .about(wanted.name);
  }
}

void require_folders_for_editable(const Project& project) {
  for (const std::string& name : project.editable) {
    const auto wanted = std::ranges::find(project.packages, name, &Requirement::name);
    if (wanted != project.packages.end() && !wanted->url.empty()) continue;
    throw Error("`{}` is listed as editable, and no directory is named for it", name)
        .hint("put `{} @ ./DIRECTORY` among the packages in envctl.toml", name)
        .about(name);
  }
}

void refuse_overridden_pins(const Project& project) {
  for (const Requirement& range : project.overrides) {
    const auto named = std::ranges::find(project.packages, range.name, &Requirement::name);
    const bool is_pin = named != project.packages.end() && named->versions.str().starts_with("==");
    const auto pin = is_pin ? Version::try_parse(named->versions.str().substr(2)) : std::nullopt;
    if (!pin || range.versions.contains(*pin) || !range.marker.empty()) continue;
    throw Error("you ask for `{}`, and the override is `{}`", named->str(), range.str())
        .hint("an override changes only what other packages ask; change your own pin too")
        .about(range.name);
  }
}

solve::Goal goal_of(const Input& input, const Kept& kept, std::vector<Dependency> pins) {
  const Project& project = input.project;
  solve::Goal goal{
      .profile = project.profile.empty() ? nullptr : &input.manifest.profile(project.profile),
      .packages = project.packages,
      .constraints = std::move(pins),
      .overrides = project.overrides,
      .target = input.target,
      .extra = input.host_records,
      .preferred = kept.identities,
      .builds = project.builds,
      .portable = project.portable,
      .use_conda = input.use_conda};
  // There is always a Python, and only a need makes conda-forge be asked for one that the manifest
  // lacks.
  const auto limit = [&](const Dependency& range, bool is_need) {
    (is_need || range.requirement.name == solve::kPython ? goal.needs : goal.constraints)
        .push_back(range);
  };
  for (const Requirement& each : project.constraints)
    limit({each, "it is a constraint in envctl.toml"}, false);
  for (const Repair& each : input.repairs) limit(each.dependency(), each.kind == Repair::Kind::add);
  // A toolkit that the project names is the only one, and is taken whether or not a recipe needs
  // it.
  const bool has_toolkit = !project.cuda_home.empty();
  if (has_toolkit) goal.packages.push_back(Requirement::parse(solve::kNvcc));
  const Manifest* manifest = &input.manifest;
  const bool has_open_index =
      !input.offline &&
      std::ranges::any_of(project.indexes, [](const Index& each) { return each.packages.empty(); });
  std::ranges::copy(input.steering.shortage.substitutes, std::back_inserter(goal.extra));
  goal.is_hidden = [=, lacking = input.steering.shortage.names,
                    indexes = with_family(project.indexes, manifest->names)](const Record& record) {
    if (has_toolkit && record.version_as(solve::kNvcc) != nullptr) return true;
    // The project's index goes before the manifest's mere preferences.
    if ((has_open_index || contains(lacking, record.name)) && manifest->is_mere_preference(record))
      return true;
    const auto is_tied = [&](const Capability& each) {
      return index_of(indexes, each.name) != nullptr;
    };
    return !indexes.empty() && std::ranges::any_of(record.distributions(), is_tied);
  };
  return goal;
}

void mark_build_only(Lock& lock, const solve::Goal& goal, const Manifest& manifest) {
  Strings for_builds;
  for (const Record& record : lock.packages) {
    for (const std::string& spec : record.recipe ? record.recipe->requirements : Strings()) {
      for_builds.push_back(Requirement::parse(spec).name);
    }
  }
  if (for_builds.empty()) return;
  const std::vector<const Record*> candidates = lock.closure_of(std::move(for_builds));
  Strings roots{std::string(solve::kPython)};
  for (const Requirement& each : goal.packages) roots.push_back(each.name);
  for (const Dependency& each : goal.needs) roots.push_back(each.requirement.name);
  for (const Wish& each : manifest.wishes_of(goal.profile, goal.packages))
    roots.push_back(each.requirement.name);
  if (goal.profile != nullptr) {
    for (const auto& each : goal.profile->depends) roots.push_back(each.requirement.name);
  }
  for (const Record& record : lock.packages) {
    if (!contains(candidates, &record)) roots.push_back(record.key());
  }
  const std::vector<const Record*> running = lock.closure_of(std::move(roots));
  for (Record& record : lock.packages) {
    record.build_only = record.source() != Source::base && !contains(running, &record);
  }
}

Strings notices_of_old_cuda(const Lock& lock) {
  const auto cuda = lock.version_of(solve::kCuda);
  Strings notices;
  for (const Gpu gpu : lock.target.gpus) {
    const CudaRelease* first = first_release_for(gpu);
    if (!cuda || first == nullptr || first->version <= *cuda) continue;
    notices.push_back(fmt::format(
        "CUDA {} is older than {}. Its kernels run there, but to compile one while a program runs "
        "may take CUDA {}",
        cuda->str(), gpu.str(), first->version.str()));
  }
  return notices;
}

Answer<solve::Solution> resolve_within(const Input& input, const Kept& kept,
                                       std::vector<Dependency> pins, Providers& providers) {
  const solve::Goal goal = goal_of(input, kept, std::move(pins));
  auto answer = solve_with_wishes(input, kept, goal, providers);
  if (!answer) return answer;
  solve::Solution& solution = *answer;
  if (goal.profile != nullptr && !goal.profile->notice.empty())
    solution.notices.push_back(goal.profile->notice);
  std::ranges::move(notices_of_old_cuda(solution.lock), std::back_inserter(solution.notices));
  mark_build_only(solution.lock, goal, input.manifest);
  solution.lock.request = input.project.request();
  solution.lock.base = input.base;
  solution.lock.repairs = input.repairs;
  return answer;
}

}  // namespace

Answer<solve::Solution> resolve(const Input& input, Providers& providers) {
  require_folders_for_editable(input.project);
  refuse_overridden_pins(input.project);
  refuse_profiles_as_packages(input.project, input.manifest);
  const Kept kept = keep_from_previous(input, providers);
  const std::vector<Dependency> pins = held_pins(input);
  auto held = resolve_within(input, kept, pins, providers);
  if (held || pins.empty() || held.conflict().is_final()) return held;
  Error& cause = held.conflict().refusal;
  if (input.refresh.everything) {
    cause.add_context("with the stack kept as it is (`envctl update --stack` lets it move)");
    return held;
  }
  // A request that cannot be met at all is explained without our pins.
  auto free = resolve_within(input, kept, {}, providers);
  auto refusal = free ? refusal_to_move(input, pins, free->lock, cause) : std::nullopt;
  if (!refusal) return free;
  cause = *std::move(refusal);
  return held;
}

Indexes with_family(Indexes indexes, const StackNames& names) {
  for (Index& index : indexes) {
    if (!contains(index.packages, solve::kTorch)) continue;
    index.followers = names.followers;
    for (const std::string& name : names.family) {
      if (index_of(indexes, name) == nullptr) index.packages.push_back(name);
    }
  }
  return indexes;
}

}  // namespace envctl::resolve
