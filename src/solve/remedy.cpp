#include "solve/remedy.hpp"

#include "solve/attempt.hpp"
#include "solve/platform.hpp"

namespace envctl::solve {
namespace {

std::optional<std::string> other_version(const Manifest& manifest, Goal goal,
                                         const Requirement& wanted) {
  if (wanted.versions.empty()) return std::nullopt;
  const auto place = std::ranges::find(goal.packages, wanted.str(), &Requirement::str);
  if (place == goal.packages.end()) return std::nullopt;
  // `torch==2.2` means 2.2.0, where any 2.2 was probably meant.
  if (const auto exact = Version::try_parse(split_once(wanted.versions.str(), "==").second)) {
    place->versions = Specifier::parse(fmt::format("=={}.*", exact->leading(2)));
    const auto solution = attempt(manifest, goal);
    if (solution && solution->lock.version_of(wanted.name))
      return fmt::format("`{}`", place->str());
  }
  place->versions = {};
  const auto solution = attempt(manifest, goal);
  const auto version = solution ? solution->lock.version_of(wanted.name) : std::nullopt;
  if (!version) return std::nullopt;
  return fmt::format("`{}=={}`", wanted.name, version->str());
}

std::optional<std::string> going_without(const Manifest& manifest, Goal goal,
                                         const Requirement& wanted) {
  const auto same = [&](const Requirement& each) { return each.str() == wanted.str(); };
  if (std::erase_if(goal.packages, same) == 0 || !attempt(manifest, goal)) return std::nullopt;
  return fmt::format("leaving out `{}`", wanted.str());
}

std::optional<std::string> newer_driver(const Manifest& manifest, Goal goal) {
  for (const CudaRelease& release : cuda_releases()) {
    if (release.least_driver <= *goal.target.driver) continue;
    goal.target.driver = release.least_driver;
    if (attempt(manifest, goal))
      return fmt::format("driver {} or newer", release.least_driver.str());
  }
  return std::nullopt;
}

Strings remedies(const Manifest& manifest, const Goal& goal, const Explanation& conflict) {
  Strings found;
  for (const Requirement& wanted : conflict.requested) {
    auto remedy = other_version(manifest, goal, wanted);
    if (!remedy) remedy = going_without(manifest, goal, wanted);
    if (remedy) found.push_back(*remedy);
  }
  if (conflict.names.contains(kDriver) && goal.target.driver) {
    if (const auto remedy = newer_driver(manifest, goal)) found.push_back(*remedy);
  }
  if (!goal.use_conda) {
    Goal with_conda = goal;
    with_conda.use_conda = true;
    std::erase_if(with_conda.extra,
                  [](const Record& each) { return each.source() == Source::base; });
    if (attempt(manifest, with_conda)) {
      found.emplace_back(
          "packages from conda-forge (put micromamba on PATH or set ENVCTL_MIRROR, "
          "and use no `base`)");
    }
  }
  return found;
}

Error worded_error(const Manifest& manifest, const Goal& goal, const Explanation& conflict) {
  if (goal.target.gpus.empty() && conflict.unavailable.contains(kGpu)) {
    Goal with_gpu = goal;
    with_gpu.target.gpus = {kCommonGpu};
    // Where a GPU would not help, as under the cpu profile, the real cause is worth more.
    if (!attempt(manifest, with_gpu)) {
      return worded_error(manifest, with_gpu, explain(make_problem(manifest, with_gpu)));
    }
    if (goal.profile != nullptr && !conflict.requested.empty()) {
      return Error("`{}` is built for a GPU, but this node has none and no target is stated",
                   conflict.requested.front().name)
          .hint("use a GPU profile and name the nodes, as in `--gpu sm_89 --driver 535.104.05`");
    }
    return Error("this stack is built for a GPU, but this node has none and no target is stated")
        .hint(
            "name the GPU nodes with `--gpu sm_89 --driver 535.104.05`, or with `--target FILE` "
            "from `srun envctl probe > FILE`; for a CPU build, use `--profile cpu`");
  }
  Error error("no set of packages meets the request:\n  {}", fmt::join(conflict.lines, "\n  "));
  const Strings found = remedies(manifest, goal, conflict);
  if (found.empty()) return std::move(error).hint("choose another profile or target");
  return std::move(error).hint("it would work with {}", fmt::join(found, ", or with "));
}

}  // namespace

Conflict conflict_of(const Manifest& manifest, const Goal& goal, const Explanation& conflict) {
  Strings involved;
  for (const Requirement& each : conflict.requested) involved.push_back(each.name);
  return {worded_error(manifest, goal, conflict), std::move(involved)};
}

Conflict conflict_of(const Manifest& manifest, const Goal& goal) {
  return conflict_of(manifest, goal, explain(make_problem(manifest, goal)));
}

}  // namespace envctl::solve
