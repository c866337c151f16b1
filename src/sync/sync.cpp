#include "sync/sync.hpp"

#include "clients/clients.hpp"
#include "interop/adoption.hpp"
#include "interop/found_lists.hpp"
#include "sync/following.hpp"
#include "sync/home.hpp"
#include "sync/other_environments.hpp"
#include "sync/outcome.hpp"
#include "sync/targeting.hpp"
#include "sync/verdict_note.hpp"

namespace envctl::sync {
namespace {

// Making an environment runs its programs.
void require_this_arch(const Workspace& workspace, Arch arch) {
  if (arch == kHostArch) return;
  throw Error("the environment is for {}, and this node is {}", arch, kHostArch)
      .hint(
          "make it on an {} node; `{}` takes the same arguments and works here, and so does "
          "`envctl mirror`. For this node, add one: `envctl create --env NAME --arch {}`",
          arch, workspace.command("lock"), kHostArch);
}

// This takes no lock, so every rank of a job may ask.
std::optional<Result> as_it_is(const Workspace& workspace, const Job& job, const Stored& stored,
                               const Additions& additions) {
  if (job.dry_run || job.lock_only) return std::nullopt;
  auto plan = LiveInstaller(workspace, job, stored).plan_in_force(additions);
  if (!plan || needs_recovery(workspace)) return std::nullopt;
  // It may have been killed before it wrote the other locks.
  if (job.changes_packages() && !plan->project.environments.empty()) return std::nullopt;
  const env::Prefix prefix(workspace.prefix());
  const Workspace own = workspace.for_project(plan->project);
  if (has_new_work(own, prefix.live().root)) return std::nullopt;
  Result result{.lock = plan->lock, .verdict = judge_again(own, plan->lock, prefix.live().root)};
  if (result.verdict.is_broken() && !workspace.options().allow_broken) return std::nullopt;
  report_verdict(result.verdict, workspace.reporter());
  prefix.refresh_launchers();
  if (workspace.prefix() == workspace.default_prefix()) link_home(workspace.folder());
  return result;
}

Result change(const Workspace& workspace, Job job, const Additions& additions, History& history) {
  std::optional<Transaction> transaction;
  if (!job.dry_run && !job.lock_only) env::Prefix(workspace.prefix()).require_usable();
  if (!job.dry_run) transaction.emplace(workspace);
  const Stored stored = read_stored(workspace);
  // It may be this very command that was killed.
  std::erase_if(job.settings.removed, [&](const std::string& name) {
    return transaction && transaction->has_recovered() &&
           !contains(workspace.parse(*stored.project_text).packages, name, &Requirement::name);
  });
  const Rules rules{workspace.options().locked, workspace.options().allow_broken,
                    workspace.options().loosen};

  LiveInstaller installer(workspace, job, stored, versions_to_share(workspace, stored));
  const Project project = edit_project(workspace, stored.project_text, job.settings, {}).project;
  history = drive(installer.first_attempt(additions, repairs_to_share(workspace, stored, project)),
                  installer, rules);
  const Round& chosen = choose_round(workspace, history, rules, installer);
  const Plan& plan = *chosen.plan;
  const auto other_locks = lock_other_environments(workspace, job, stored, plan);
  report_round(history, chosen, workspace.reporter());

  Result result{.lock = plan.lock, .previous = stored.lock, .verdict = chosen.verdict};
  if (stored.lock && workspace.options().command.empty() &&
      warn_of_lost_repairs(*stored.lock, plan.lock, workspace.reporter()))
    result.verdict.untried.emplace_back(trial::kCommand);
  if (transaction) {
    result.generation = installer.commit(plan, *transaction);
    if (!result.generation.empty()) forget_failed_lock(workspace);
    for (const auto& [file, text] : other_locks) {
      transaction->write(file, text);
      workspace.reporter().note(fmt::format("Wrote {}", file.filename()));
    }
    update_project_copies(workspace, plan.files.project);
  }
  return result;
}

// The user sees one change, and a list's login serves for all of it.
Result after_lists(const Workspace& workspace, Job job, const Stored& stored,
                   const PackageList& list, History& history) {
  carry_out(workspace.of_environment(""), {.lock_only = true});
  Strings logins;
  for (const Index& each : list.indexes) {
    if (without_credentials(each.url) != each.url) logins.push_back(each.url);
  }
  Result result = carry_out(workspace.with_logins(logins), std::move(job), history);
  result.previous = stored.lock;
  return result;
}

// Under `--locked`, lists that changed only in their comments or order leave the project file as it
// is, since that may be read-only.
bool say_the_same(const Workspace& workspace, const Job& job, const Stored& stored,
                  const Additions& additions) {
  if (!workspace.options().locked || !job.settings.lists || !stored.lock || !stored.project_text)
    return false;
  const Project old = edit_project(workspace, stored.project_text, {}, {}).project;
  const Project now = edit_project(workspace, stored.project_text, job.settings, additions).project;
  return now.request() == old.request() && now.variables == old.variables &&
         now.hashes == old.hashes && !resolve::departs_from(*stored.lock, additions.preferences);
}

}  // namespace

Result carry_out(const Workspace& workspace, Job job, History& history) {
  const Stored stored = read_stored(workspace);
  const Project project = edit_project(workspace, stored.project_text, job.settings, {}).project;
  const Arch arch = choose_arch(project.target, stored.lock);
  if (!job.dry_run && !job.lock_only) require_this_arch(workspace, arch);

  Wanted& wanted = job.wanted;
  const bool starts = is_first(workspace, job, stored);
  for (const std::string& each : starts ? Strings() : job.settings.programs) {
    if (has_inline_list(each) && !contains(project.lists.files, workspace.portable_path(each)) &&
        !contains(wanted.lists, each))
      wanted.lists.push_back(each);
  }
  PackageList list;
  std::optional<Adoption> adoption;
  const auto context = [&]() -> ListContext {
    return {workspace.manifest_of(project, arch),
            !workspace.options().offline && clients::find_conda(), workspace.reporter()};
  };
  const bool names_lists =
      wanted.adopted || !wanted.lists.empty() ||
      (!wanted.parts.empty() && !follows_parts(workspace, job, stored, project));
  const bool may_follow = starts || !project.lists.files.empty();
  if (auto change =
          may_follow ? changed_lists(workspace, job, stored, project, context()) : std::nullopt) {
    // They belong to the top level, and are kept apart from any other list.
    const bool comes_first =
        names_lists || (!workspace.environment().empty() && stored.project_text);
    if (comes_first && !job.dry_run) {
      return after_lists(workspace, std::move(job), stored, change->list, history);
    }
    if (workspace.environment().empty()) job.settings.lists = std::move(change->lists);
    list = std::move(change->list);
  }
  if (names_lists) list = read_package_lists(wanted.lists, wanted.parts, context());
  if (wanted.adopted) adoption.emplace(context(), *wanted.adopted).add_to(list);
  Additions additions = name_additions(workspace, wanted, std::move(list));
  if (!additions.items.empty())
    additions.family = workspace.manifest_of(project, arch).names.family;
  if (say_the_same(workspace, job, stored, additions)) {
    job.settings.lists.reset();
    additions = {.logins = additions.logins};
  }
  try {
    std::optional<Result> result = as_it_is(workspace, job, stored, additions);
    if (!result) result = change(workspace.with_logins(additions.logins), job, additions, history);
    if (adoption) adoption->report(result->lock);
    return *std::move(result);
  } catch (Error& error) {
    locate(error, workspace, additions);
    throw;
  }
}

}  // namespace envctl::sync
