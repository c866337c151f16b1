#include "ops/resolve.hpp"

#include "env/prefix.hpp"
#include "fetch/clients.hpp"
#include "ops/base.hpp"
#include "ops/extras.hpp"
#include "ops/host_tools.hpp"
#include "ops/outside.hpp"
#include "ops/sources.hpp"
#include "ops/targeting.hpp"
#include "solve/consistency.hpp"
#include "solve/solve.hpp"

namespace envctl::ops {
namespace {

bool can_reach_conda(const fetch::Options& options, bool has_base) {
  if (options.mirror.empty()) return options.offline ? !has_base : fetch::find_conda().has_value();
  if (!is_folder(options.mirror) || is_folder(Path(options.mirror) / "conda-forge")) return true;
  return !options.offline && fetch::find_conda();
}

bool holds_launchers(const Path& folder) {
  const Path above = absolute_path(folder).parent_path();
  return is_file(env::Generation{"", above}.lock_file()) ||
         (is_file(above / "current") && is_file(above / "format"));
}

// Under `envctl run` or an exported module, the first on PATH is the environment's own launcher.
Path find_host_python(const std::string& name) {
  const std::string search = variable("PATH").value_or("");
  for (const std::string_view each : split(search, ':')) {
    const Path folder{std::string(each)};
    if (is_file(folder / name) && !holds_launchers(folder)) return fs::absolute(folder / name);
  }
  throw Error("there is no `{}` on PATH outside envctl's own environments", name)
      .hint("load its module, or give its whole path with `--base`");
}

// The interpreter to build on: the project's, or the host's where conda-forge's cannot be had.
Path choose_base(const Workspace& workspace, const Project& project, bool use_conda) {
  if (contains(project.base, "/")) {
    Path base = workspace.resolve(project.base);
    if (!is_contained(base.lexically_relative(workspace.prefix()).native())) return base;
    throw Error("the base `{}` lies inside the environment itself", base)
        .hint("name an installation that envctl did not make here");
  }
  if (!project.base.empty()) return find_host_python(project.base);
  if (use_conda) return {};
  workspace.reporter().warn(
      "with no conda client and no mirror of conda-forge, the host's `python3` stands in and all "
      "packages come from PyPI: the environment depends on that Python and the host's compilers, "
      "and has no CPU torch or private glibc; put micromamba on PATH to get them");
  return find_host_python("python3");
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

// One that was named by its place serves while it is still named so, and is as it was.
bool is_in_place(const Workspace& workspace, const Record& locked, const Project& project) {
  if (locked.source == Source::pypi) return true;
  const auto names_place = [&](const Requirement& wanted) {
    return wanted.name == locked.name && !wanted.url.empty();
  };
  return std::ranges::any_of(project.packages, names_place) &&
         locked.editable == contains(project.editable, locked.name) &&
         source_drift(workspace, locked).empty();
}

// As the solver was offered it, before a local source took the place of its own.
std::string offered_identity(const Record& locked, const Manifest& manifest) {
  if (locked.outside || !locked.recipe) return solve::identity_of(locked);
  const auto found = std::ranges::find(manifest.records, locked.label(), &Record::label);
  return solve::identity_of(found != manifest.records.end() ? *found : locked);
}

// A later manifest may drop a record. A project that has it locked keeps it until `update`, unless
// it has itself let go of a manifest.
void keep_on_offer(Record locked, const Project& project, const Lock& old, Manifest& manifest) {
  const bool from_manifest = !locked.outside && locked.source != Source::base &&
                             locked.source != Source::group &&
                             (locked.source != Source::path || !locked.recipe);
  const auto is_it = [&](const Record& each) {
    return each.name == locked.name && same_identity(each, locked);
  };
  const auto was_dropped = [&](const std::string& line) {
    const auto [kind, folder] = split_once(line, " ");
    return kind == "manifest" && !contains(project.manifests, folder);
  };
  if (!from_manifest || std::ranges::any_of(manifest.records, is_it)) return;
  if (std::ranges::any_of(old.request, was_dropped)) return;
  expose_build_requirements(locked);
  manifest.records.push_back(std::move(locked));
}

// A toolkit that the project names is the only one, and is taken whether or not a recipe needs it.
void offer_host_tools(const Workspace& workspace, const Project& project, bool has_base,
                      Manifest& manifest, solve::Request& request) {
  for (Record& tool : has_base ? host_tools(manifest) : std::vector<Record>()) {
    manifest.records.push_back(std::move(tool));
  }
  if (project.cuda_home.empty()) return;
  std::erase_if(manifest.records, [](const Record& each) { return each.version_as("nvcc"); });
  manifest.records.push_back(site_toolkit(workspace.resolve(project.cuda_home), manifest));
  request.packages.push_back(Requirement::parse("nvcc"));
}

// NVIDIA's wheels would point CUDA_HOME at a toolkit that has no nvcc.
void let_host_tools_set_variables(Lock& lock) {
  for (const Record& tool : lock.packages) {
    if (tool.source != Source::base || tool.location.empty()) continue;
    for (Record& other : lock.packages) {
      if (&other == &tool) continue;
      std::erase_if(other.layout.variables,
                    [&](const auto& each) { return tool.layout.variables.contains(each.first); });
    }
  }
}

// Left to pip, `cpu` would install a stranger's package of that name.
void refuse_profiles_as_packages(const Project& project, const Manifest& manifest) {
  for (const Requirement& wanted : project.packages) {
    if (wanted.str() != wanted.name || manifest.guards(wanted.name)) continue;
    if (!contains(manifest.profiles, wanted.name, &Profile::name)) continue;
    if (contains(manifest.records, wanted.name, &Record::name)) continue;
    throw Error("`{}` is a profile", wanted.name)
        .hint("write `--profile {0}`; for PyPI's package of that name, write `{0}>0`", wanted.name);
  }
}

void require_folders_for_editable(const Project& project) {
  for (const std::string& name : project.editable) {
    const auto wanted = std::ranges::find(project.packages, name, &Requirement::name);
    if (wanted != project.packages.end() && !wanted->url.empty()) continue;
    throw Error("`{}` is listed as editable, and no folder is named for it", name)
        .hint("put `{} @ ./FOLDER` among the packages in envctl.toml", name);
  }
}

}  // namespace

Manifest project_manifest(const Workspace& workspace, const Project& project) {
  std::vector<Path> folders;
  for (const std::string& folder : project.manifests) folders.push_back(workspace.resolve(folder));
  return Manifest::load(folders);
}

Manifest manifest_of(const Workspace& workspace, const Lock& lock) {
  std::vector<Path> folders;
  for (const std::string& line : lock.request) {
    const auto [kind, value] = split_once(line, " ");
    if (kind == "manifest") folders.push_back(workspace.resolve(std::string(value)));
  }
  std::erase_if(folders, std::not_fn(is_folder));
  return Manifest::load(folders);
}

std::string staleness(const Workspace& workspace, const Project& project, const Lock& lock) {
  const Strings request = project.request();
  for (const std::string& line : request) {
    if (!contains(lock.request, line)) return fmt::format("it was not made for `{}`", line);
  }
  for (const std::string& line : lock.request) {
    if (!contains(request, line)) return fmt::format("`{}` is no longer asked for", line);
  }
  const auto profile_provides = [&](const std::string& name) {
    if (project.profile.empty()) return false;
    const Manifest manifest = manifest_of(workspace, lock);
    const auto profile = std::ranges::find(manifest.profiles, project.profile, &Profile::name);
    // With the profile's manifest gone, nothing can be said against the lock.
    return profile == manifest.profiles.end() ||
           contains(profile->provides, name, &Capability::name);
  };
  if (std::string fault = solve::inconsistency(lock, project, profile_provides); !fault.empty())
    return fault;
  for (const Record& record : lock.packages) {
    if (std::string change = source_drift(workspace, record); !change.empty()) return change;
  }
  const std::string drift = base_drift(lock);
  return drift.empty() ? "" : "its base has changed: " + drift;
}

Lock resolve(const Workspace& workspace, const Project& project, const std::optional<Lock>& old,
             const Refresh& refresh) {
  require_folders_for_editable(project);
  with_context(workspace.project_file().native(), [&] { project.target.require_plausible(); });
  Manifest manifest = project_manifest(workspace, project);
  refuse_profiles_as_packages(project, manifest);
  std::ranges::for_each(manifest.records, expose_build_requirements);
  const Profile* profile = project.profile.empty() ? nullptr : &manifest.profile(project.profile);
  // Under another profile the old choices mean little, and would hold torch back.
  const bool same_profile =
      old && (profile == nullptr || contains(old->request, "profile " + project.profile));
  solve::Request request{
      .profile = profile,
      .packages = project.packages,
      .target = choose_target(project.target, profile, old, refresh.everything),
      .builds = project.builds,
      .portable = project.portable,
      .use_conda = can_reach_conda(workspace.fetch_options(), !project.base.empty())};

  Path base = choose_base(workspace, project, request.use_conda);
  if (!base.empty()) {
    const host::Python python = host::probe_base(base);
    base = python.executable;
    request.extra = base_records(python, manifest);
  }

  std::vector<Record> pinned;
  std::vector<Record> settled_outside;
  for (Record locked : old ? old->packages : std::vector<Record>()) {
    if (!is_settled(locked, project, *old, refresh)) continue;
    locked.build_only = false;
    if (same_profile) {
      keep_on_offer(locked, project, *old, manifest);
      request.preferred.insert(offered_identity(locked, manifest));
    }
    if (locked.outside && is_in_place(workspace, locked, project))
      settled_outside.push_back(locked);
    if (locked.source == Source::git) pinned.push_back(std::move(locked));
  }
  offer_host_tools(workspace, project, !base.empty(), manifest, request);

  solve::Solution solution =
      solve_with_pip(workspace, manifest, request, base, project.editable, settled_outside);
  for (const std::string& notice : solution.notices) {
    if (!same_profile || refresh.everything || old->target.driver != request.target.driver) {
      workspace.reporter().note(trim(notice));
    }
  }
  Lock lock = std::move(solution.lock);
  hide_build_requirements(lock, request);
  require_known_extras(workspace, project, manifest, lock, old);
  let_host_tools_set_variables(lock);
  apply_local_sources(workspace, project, lock);
  drop_unused_build_settings(workspace, lock);
  keep_pins(lock, pinned);
  lock.request = project.request();
  lock.base = base;
  lock.target = target_to_record(lock, project.target);
  return lock;
}

}  // namespace envctl::ops
