#include "ops/resolve.hpp"

#include "fetch/clients.hpp"
#include "ops/base.hpp"
#include "ops/outside.hpp"
#include "ops/targeting.hpp"
#include "solve/solve.hpp"

namespace envctl::ops {
namespace {

bool can_reach_conda(const fetch::Options& options, bool has_base) {
  if (options.mirror.empty()) return options.offline ? !has_base : fetch::find_conda().has_value();
  if (!is_folder(options.mirror) || is_folder(Path(options.mirror) / "conda-forge")) return true;
  return !options.offline && fetch::find_conda();
}

// The interpreter to build on: the project's, or the host's where conda-forge's cannot be had.
Path choose_base(const Workspace& workspace, const Project& project, bool use_conda) {
  if (contains(project.base, "/")) return workspace.resolve(project.base);
  if (!project.base.empty()) return project.base;
  if (use_conda) return {};
  workspace.reporter().warn(
      "with no conda client and no mirror of conda-forge, the host's `python3` stands in and all "
      "packages come from PyPI: the environment depends on that Python, and has no compilers, CPU "
      "torch or private glibc of its own; put micromamba on PATH to get them");
  return "python3";
}

// A package that the user has just respelled or asked to update is looked at afresh.
bool is_settled(const Record& locked, const Project& project, const Lock& old,
                const Refresh& refresh) {
  const auto names_it = [&](const std::string& name) { return locked.version_as(name) != nullptr; };
  if (refresh.everything || std::ranges::any_of(refresh.names, names_it)) return false;
  return !locked.outside || std::ranges::none_of(project.packages, [&](const Requirement& wanted) {
    return wanted.name == locked.name && !contains(old.request, "package " + wanted.str());
  });
}

}  // namespace

Manifest project_manifest(const Workspace& workspace, const Project& project) {
  std::vector<Path> folders;
  for (const std::string& folder : project.manifests) folders.push_back(workspace.resolve(folder));
  return Manifest::load(folders);
}

std::string staleness(const Workspace& /*workspace*/, const Project& project, const Lock& lock) {
  const Strings request = project.request();
  for (const std::string& line : request) {
    if (!contains(lock.request, line)) return fmt::format("it was not made for `{}`", line);
  }
  for (const std::string& line : lock.request) {
    if (!contains(request, line)) return fmt::format("`{}` is no longer asked for", line);
  }
  const std::string drift = base_drift(lock);
  return drift.empty() ? "" : "its base has changed: " + drift;
}

Lock resolve(const Workspace& workspace, const Project& project, const std::optional<Lock>& old,
             const Refresh& refresh) {
  const Manifest manifest = project_manifest(workspace, project);
  const Profile* profile = project.profile.empty() ? nullptr : &manifest.profile(project.profile);
  // Under another profile the old choices mean little, and would hold torch back.
  const bool same_profile =
      old && (profile == nullptr || contains(old->request, "profile " + project.profile));
  solve::Request request{
      .profile = profile,
      .packages = project.packages,
      .target = choose_target(project.target, profile, old, refresh.everything),
      .portable = project.portable,
      .use_conda = can_reach_conda(workspace.fetch_options(), !project.base.empty())};

  Path base = choose_base(workspace, project, request.use_conda);
  if (!base.empty()) {
    const host::Python python = probe_base(base);
    base = python.executable;
    request.extra = base_records(python, manifest);
  }

  std::vector<Record> settled_outside;
  for (const Record& locked : old ? old->packages : std::vector<Record>()) {
    if (!is_settled(locked, project, *old, refresh)) continue;
    if (same_profile) request.preferred.insert(solve::identity_of(locked));
    if (locked.outside) settled_outside.push_back(locked);
  }

  solve::Solution solution = solve_with_pip(workspace, manifest, request, base, settled_outside);
  for (const std::string& notice : solution.notices) {
    if (!same_profile || refresh.everything || old->target.driver != request.target.driver) {
      workspace.reporter().note(trim(notice));
    }
  }
  Lock lock = std::move(solution.lock);
  lock.request = project.request();
  lock.base = base;
  lock.target = target_to_record(lock, project.target);
  return lock;
}

}  // namespace envctl::ops
