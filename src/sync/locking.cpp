#include "sync/locking.hpp"

#include "clients/clients.hpp"
#include "env/prefix.hpp"
#include "providers/base.hpp"
#include "providers/direct_references.hpp"
#include "providers/host_tools.hpp"
#include "providers/live.hpp"
#include "solve/consistency.hpp"
#include "solve/platform.hpp"
#include "sync/assemble.hpp"
#include "sync/extras.hpp"
#include "sync/held_back.hpp"
#include "sync/patches.hpp"
#include "sync/prebuilt.hpp"
#include "sync/sources.hpp"
#include "sync/targeting.hpp"

namespace envctl::sync {
namespace {

bool can_reach_conda(const fetch::Options& options, bool has_base) {
  if (options.mirror.empty())
    return options.offline ? !has_base : clients::find_conda().has_value();
  if (!is_folder(options.mirror) || is_folder(Path(options.mirror) / "conda-forge")) return true;
  return !options.offline && clients::find_conda();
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

// They are found by running them.
void require_no_host_parts(const Project& project, const Path& base, Arch arch) {
  if (arch == kHostArch || (base.empty() && project.cuda_home.empty())) return;
  throw Error("the target is {}, and `{}` would be that of this {} node", arch,
              base.empty() ? project.cuda_home : base.native(), kHostArch)
      .hint("run the command on an {} node{}", arch,
            base.empty() || !project.base.empty() ? "" : ", or put micromamba on PATH");
}

std::vector<Record> host_records(const Workspace& workspace, const Project& project,
                                 const Manifest& manifest, Path& base) {
  std::vector<Record> records;
  if (!base.empty()) {
    const host::Python python = host::probe_base(base);
    base = python.executable;
    records = providers::base_records(python, manifest);
    std::ranges::move(providers::host_tools(manifest), std::back_inserter(records));
  }
  if (project.cuda_home.empty()) return records;
  std::erase_if(records,
                [](const Record& each) { return each.version_as(solve::kNvcc) != nullptr; });
  records.push_back(providers::site_toolkit(workspace.resolve(project.cuda_home), manifest));
  return records;
}

// An index may have other bytes under an old name, and the lock is what the user trusts.
void require_locked_files(const Lock& lock, const Lock& old, const resolve::Refresh& refresh) {
  if (RequestChange::between(old.request, lock.request).touches(Request::Kind::index)) return;
  for (const Record& before : old.packages) {
    const Record* now = lock.provider_of(before.key());
    if (now == nullptr || before.source() != Source::pypi || !before.outside ||
        !same_identity(before, *now) || before.sha256 == now->sha256 || refresh.covers(before))
      continue;
    throw Error("the index now has other bytes for `{}` than those that are locked", before.file)
        .hint("if you trust them, run `envctl update {}`", before.name);
  }
}

// A package that is tied to an index or a hash comes from there, whatever a base has.
void hide_tied(std::vector<Record>& installed, const Project& project, const Manifest& manifest) {
  std::erase_if(installed, [&](const Record& each) {
    const Index* index = index_of(project.indexes, each.name);
    if (!manifest.guards(each)) return index != nullptr || project.hashes.contains(each.name);
    if (index == nullptr) return false;
    throw Error("the base has {}, which cannot give way to that of the index `{}`", each.label(),
                index->name)
        .hint("leave out the base, or the index");
  });
}

// NVIDIA's wheels would point CUDA_HOME at a toolkit that has no nvcc.
void let_host_tools_set_variables(Lock& lock) {
  for (const Record& tool : lock.packages) {
    if (tool.source() != Source::base || tool.location().empty()) continue;
    for (Record& other : lock.packages) {
      if (&other == &tool) continue;
      std::erase_if(other.layout.variables,
                    [&](const auto& each) { return tool.layout.variables.contains(each.first); });
    }
  }
}

// A record that was kept from the previous lock has the layout of the rules as they were then.
void take_layouts(Lock& lock, const Manifest& manifest) {
  for (Record& record : lock.packages) {
    const auto offered = manifest.offering(record.key());
    const bool has_recipe =
        std::ranges::any_of(offered, [](const Record* each) { return each->recipe.has_value(); });
    if (const Record* own = record.outside ? nullptr : manifest.find(record)) {
      record.layout = own->layout;
    } else if (record.outside && !(record.recipe && has_recipe)) {
      Record fresh = record;
      fresh.layout = {};
      manifest.apply_rules(fresh);
      record.layout = std::move(fresh.layout);
    }
  }
  let_host_tools_set_variables(lock);
}

// A source whose backend fails may be one that a list can do without.
auto resolve_or_name_source(const resolve::Input& input, resolve::Providers& providers)
    -> decltype(resolve::resolve(input, providers)) {
  try {
    return resolve::resolve(input, providers);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed_build) throw;
    return Conflict{error, {error.subject()}};
  }
}

}  // namespace

std::optional<Conflict> broken_hashes(const Project& project, const Lock& lock) {
  Strings names, lines;
  for (const auto& [name, hashes] : project.hashes) {
    const Record* record = lock.supplier_of(name);
    if (record == nullptr || contains(hashes, record->sha256)) continue;
    names.push_back(name);
    lines.push_back(
        record->source() == Source::base
            ? fmt::format("{} is the base's, and has no file whose SHA-256 is listed",
                          record->label())
            : fmt::format("`{}` has the SHA-256 {}, which is not among those listed for {}",
                          record->file, record->sha256, name));
  }
  if (names.empty()) return std::nullopt;
  return Conflict{
      Error("{}", fmt::join(lines, "\n  "))
          .hint("if you trust it, add its hash to your list, or to `[hashes]` in envctl.toml")
          .about(names.front()),
      names, Conflict::Reason::other_file};
}

std::string staleness(const Workspace& workspace, const Project& project, const Lock& lock) {
  const auto [added, removed] = RequestChange::between(lock.request, project.request());
  if (!added.lines().empty()) return fmt::format("it was not made for `{}`", added.lines().front());
  if (!removed.lines().empty())
    return fmt::format("`{}` is no longer asked for", removed.lines().front());
  if (const auto broken = broken_hashes(project, lock)) return broken->refusal.what();
  if (patches_for(workspace, project, lock) != lock.patches) return "a patch has changed";
  if (!project.manifests.empty() && !workspace.options().locked &&
      std::ranges::all_of(project.manifests,
                          [&](const auto& each) { return is_folder(workspace.resolve(each)); })) {
    Lock now = lock;
    take_layouts(now, workspace.manifest_of(lock));
    if (!std::ranges::equal(now.packages, lock.packages, {}, &Record::layout, &Record::layout))
      return "a layout rule has changed";
  }
  const auto profile_provides = [&](const std::string& name) {
    if (project.profile.empty()) return false;
    const Manifest& manifest = workspace.manifest_of(lock);
    const auto profile = std::ranges::find(manifest.profiles, project.profile, &Profile::name);
    // With the profile's manifest gone, nothing can be said against the lock.
    return profile == manifest.profiles.end() ||
           contains(profile->provides, name, &Capability::name);
  };
  if (std::string fault = solve::inconsistency(lock, project, profile_provides); !fault.empty())
    return fault;
  for (const Record& record : lock.packages) {
    if (std::string change = providers::source_drift(record, workspace.fetch_options());
        !change.empty())
      return change;
  }
  const std::string drift = providers::base_drift(lock);
  return drift.empty() ? "" : "its base has changed: " + drift;
}

Answer<Lock> make_lock(const Workspace& workspace, const Project& project,
                       const std::optional<Lock>& old, const resolve::Refresh& refresh,
                       const Repairs& repairs, const resolve::Steering& steering) {
  with_context(workspace.project_file().native(), [&] { project.target.require_plausible(); });
  const Arch arch = choose_arch(project.target, old);
  const Manifest& manifest = workspace.manifest_of(project, arch);
  const Profile* profile = project.profile.empty() ? nullptr : &manifest.profile(project.profile);
  const fetch::Options& fetching = workspace.fetch_options();
  resolve::Input input{.manifest = manifest,
                       .project = project,
                       .target = choose_target(project.target, profile, old, refresh.everything),
                       .use_conda = can_reach_conda(fetching, !project.base.empty()),
                       .offline = fetching.offline,
                       .previous = old && old->arch() == arch ? &*old : nullptr,
                       .refresh = refresh,
                       .repairs = repairs,
                       .steering = steering};
  input.base = choose_base(workspace, project, input.use_conda);
  require_no_host_parts(project, input.base, arch);
  input.host_records = host_records(workspace, project, manifest, input.base);
  hide_tied(input.host_records, project, manifest);
  providers::LiveProviders live(manifest, fetching, input.use_conda,
                                [&] { return build_context(workspace); });
  auto answer = resolve_or_name_source(input, live);
  if (!answer) return answer.conflict();
  Lock& lock = answer->lock;
  if (auto broken = broken_hashes(project, lock)) return *std::move(broken);

  const bool is_news = !old || old->request.profile() != project.profile || refresh.everything ||
                       old->target.driver != input.target.driver ||
                       std::ranges::any_of(manifest.names.stack, [&](const std::string& name) {
                         return lock.version_of(name) && !old->version_of(name);
                       });
  for (const std::string& notice : is_news ? answer->notices : Strings())
    workspace.reporter().note_once(trim(notice));
  note_held_back(workspace, project, input.target, answer->reasons, old, lock);
  for (const std::string& note : notes_of_cpu_builds(project, input.target, lock)) {
    if (!old || notes_of_cpu_builds(project, input.target, *old).empty())
      workspace.reporter().note_once(note);
  }
  require_known_extras(workspace, project, manifest, lock, old);
  project.manifests.empty() ? let_host_tools_set_variables(lock) : take_layouts(lock, manifest);
  lock.patches = patches_for(workspace, project, lock);
  for (const auto& [name, file] : project.environments.empty() ? project.patches : StringMap()) {
    if (lock.supplier_of(name) == nullptr)
      workspace.reporter().warn(
          fmt::format("`{}` is not applied, since no package is named {}", file, name));
  }
  apply_local_sources(workspace, project, lock);
  drop_unused_build_settings(workspace, lock);
  if (old) require_locked_files(lock, *old, refresh);
  if (old) keep_pins(lock, *old, refresh);
  lock.target = target_to_record(lock, project.target);
  if (old && old->format != lock.format) {
    // A lock that has not changed keeps its text, and so its generation.
    lock.format = old->format;
    if (format_lock(lock) != format_lock(*old)) lock.format = kLockFormat;
  }
  return std::move(lock);
}

void complete_lock(const Workspace& workspace, Lock& lock, const std::optional<Lock>& old,
                   const resolve::Refresh& refresh) {
  pin_repositories(workspace, lock);
  keep_prebuilt_wheels(lock, old.value_or(Lock()), refresh);
  find_prebuilt_wheels(workspace, lock, old, refresh);
}

std::optional<std::pair<Lock, std::string>> read_project_lock(const Workspace& workspace) {
  const auto text = read_file_if_exists(workspace.lock_file());
  if (!text) return std::nullopt;
  try {
    return std::pair(parse_lock(decode_text(*text), workspace.lock_file()), *text);
  } catch (Error& error) {
    if (error.kind() == Error::Kind::newer_format) throw;
    throw std::move(error).hint(
        "restore the lock from version control, or delete it to solve afresh");
  }
}

}  // namespace envctl::sync
