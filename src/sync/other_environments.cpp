#include "sync/other_environments.hpp"

#include "launch/names.hpp"
#include "solve/platform.hpp"
#include "sync/driver.hpp"
#include "sync/locking.hpp"
#include "sync/outcome.hpp"
#include "sync/patches.hpp"

namespace envctl::sync {
namespace {

std::string shown_name(const Workspace& workspace) {
  return workspace.environment().empty() ? std::string(launch::kTopLevelName)
                                         : workspace.environment();
}

Strings all_of_project(const Workspace& chosen, const std::string& project_text) {
  Strings names = chosen.of_environment("").parse(project_text).environments;
  names.insert(names.begin(), "");
  return names;
}

Strings others_of(const Workspace& chosen, const std::string& project_text) {
  Strings names = all_of_project(chosen, project_text);
  std::erase(names, chosen.environment());
  return names;
}

bool asks_the_same(const Workspace& workspace, const std::string& one, const std::string& other) {
  try {
    return workspace.parse(one).is_same_environment(workspace.parse(other));
  } catch (const Error&) {
    return false;
  }
}

void prefer(Preferences& preferred, const Lock& lock,
            const std::function<bool(const std::string&)>& is_open) {
  for (Preference& each : resolve::versions_in(lock)) {
    if (is_open(each.name) && !contains(preferred, each.name, &Preference::name))
      preferred.push_back(std::move(each));
  }
}

bool has(const Stored& stored, const std::string& name) {
  return stored.lock && stored.lock->version_of(name);
}

void note_torch_apart(const Workspace& chosen, const Lock& lock, const Workspace& other,
                      const Lock& others) {
  const auto ours = lock.version_of(solve::kTorch), theirs = others.version_of(solve::kTorch);
  if (!ours || !theirs || ours->without_local() == theirs->without_local()) return;
  chosen.reporter().note(fmt::format(
      "`{}` has torch {} and `{}` has {}; to share a release, put it in the top level's `packages`",
      shown_name(chosen), ours->str(), shown_name(other), theirs->str()));
}

// Only a trial finds a repair, and an environment for a cluster is locked without one.
Repairs repairs_for(const Project& project, const Project& from, const Lock& lock) {
  return project.programs == from.programs ? lock.repairs : Repairs();
}

// What the job has moved in the chosen environment moves in this one too, where it can.
Plan lock_other(const Workspace& other, const Job& job, const Stored& stored, const Stored& before,
                const Plan& plan, const Repairs& repairs) {
  Preferences shared;
  prefer(shared, plan.lock, [&](const std::string& name) {
    return !has(stored, name) || !has(before, name) ||
           before.lock->version_of(name) != plan.lock.version_of(name);
  });
  std::ranges::move(versions_to_share(other, stored), std::back_inserter(shared));
  Job locking;
  locking.refresh = job.refresh;
  locking.lock_only = true;
  locking.dry_run = job.dry_run;
  LiveInstaller installer(other, locking, stored, std::move(shared));
  History history = drive(installer.first_attempt({}, repairs), installer, {});
  return std::move(history.back().plan).value();
}

}  // namespace

Preferences versions_to_share(const Workspace& workspace, const Stored& stored) {
  Preferences preferred;
  for (const std::string& name :
       stored.project_text ? others_of(workspace, *stored.project_text) : Strings()) {
    if (const auto other = read_project_lock(workspace.of_environment(name)))
      prefer(preferred, other->first, [&](const std::string& each) { return !has(stored, each); });
  }
  return preferred;
}

Repairs repairs_to_share(const Workspace& workspace, const Stored& stored, const Project& project) {
  Repairs repairs;
  const bool is_new = stored.project_text && !stored.lock;
  for (const std::string& name : is_new ? others_of(workspace, *stored.project_text) : Strings()) {
    const Workspace other = workspace.of_environment(name);
    if (const auto its = read_project_lock(other))
      repairs =
          joined(repairs, repairs_for(project, other.parse(*stored.project_text), its->first));
  }
  return repairs;
}

std::map<Path, std::string> lock_other_environments(const Workspace& chosen, const Job& job,
                                                    const Stored& stored, const Plan& plan) {
  const bool is_edited = stored.project_text != plan.files.project;
  const bool is_for_all = !job.alone && (plan.is_solved || job.lock_only || job.changes_packages());
  if (chosen.options().locked || (!is_edited && !is_for_all)) return {};
  const bool must_lock_all = job.lock_only && !job.alone;
  std::map<Path, std::string> texts;
  Reporter quiet;
  for (const std::string& name : others_of(chosen, plan.files.project)) {
    const Workspace other = chosen.of_environment(name).with_reporter(quiet);
    const Project project = other.parse(plan.files.project);
    Stored its = read_stored(other);
    its.project_text = plan.files.project;
    const Repairs repairs = repairs_for(project, plan.project, plan.lock);
    const bool has_new_repairs = its.lock && lacks_repairs(stored.lock.value_or(Lock()), repairs) &&
                                 lacks_repairs(*its.lock, repairs);
    // Its base or its sources may differ on this machine, which need not be the one that it is for.
    if (its.lock && its.lock->request == project.request() &&
        its.lock->patches == patches_for(other, project, *its.lock) && !job.refresh.any() &&
        !must_lock_all && !has_new_repairs) {
      if (plan.is_solved) note_torch_apart(chosen, plan.lock, other, *its.lock);
      continue;
    }
    try {
      const Step step(chosen.reporter(), fmt::format("Locking `{}`", shown_name(other)), 0);
      const Plan made = lock_other(other, job, its, stored, plan, repairs);
      if (its.lock) warn_of_lost_repairs(*its.lock, made.lock, chosen.reporter());
      if (made.files.lock != its.lock_text) texts[other.lock_file()] = made.files.lock;
      if (made.is_solved) note_torch_apart(chosen, plan.lock, other, made.lock);
    } catch (Error& error) {
      error.add_context(fmt::format("cannot lock the environment `{}`", shown_name(other)));
      // An index of its own may be one that only its cluster can reach.
      const bool is_our_outage = error.kind() == Error::Kind::outage &&
                                 to_strings(project.indexes) == to_strings(plan.project.indexes);
      if (must_lock_all || is_our_outage) throw std::move(error).about("");
      chosen.reporter().warn(
          fmt::format("{}; `envctl lock` gives the details", split_lines(error.what()).front()));
    }
  }
  return texts;
}

void update_project_copies(const Workspace& chosen, const std::string& project_text) {
  for (const std::string& name : all_of_project(chosen, project_text)) {
    const Workspace other = chosen.of_environment(name);
    try {
      const auto live = env::Prefix(other.prefix()).current();
      const auto copy = live ? read_file_if_exists(live->project_file()) : std::nullopt;
      if (copy && *copy != project_text && asks_the_same(other, *copy, project_text))
        other.write_project_copy(live->project_file(), project_text);
    } catch (const Error&) {
      continue;  // It may be a colleague's. Its `run` is then a little slower.
    }
  }
}

std::string unapplied_file(const Workspace& workspace, const env::Generation& generation) {
  const auto text = read_file_if_exists(workspace.project_file());
  const auto copy = read_file_if_exists(generation.project_file());
  if (text && copy && *text != *copy) {
    // Tasks are read at each run, and another environment's edit is not this one's business.
    const auto has_other_parts = [&](const std::string& each) {
      const Project project = workspace.parse(each);
      return !project.tasks.empty() || !project.environments.empty();
    };
    if (!asks_the_same(workspace, *copy, *text) ||
        !(has_other_parts(*text) || has_other_parts(*copy)))
      return workspace.project_file().filename().native();
  }
  const auto lock = read_file_if_exists(workspace.lock_file());
  const auto made = read_file_if_exists(generation.lock_file());
  return lock && made && *lock != *made ? workspace.lock_file().filename().native() : "";
}

}  // namespace envctl::sync
