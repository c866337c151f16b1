#include "ops/sync.hpp"

#include <unistd.h>

#include "env/receipt.hpp"
#include "ops/assemble.hpp"
#include "ops/other_environments.hpp"
#include "ops/prebuilt.hpp"
#include "ops/repair_loop.hpp"
#include "ops/sources.hpp"
#include "ops/targeting.hpp"
#include "ops/transaction.hpp"
#include "providers/site_releases.hpp"

namespace envctl::ops {
namespace {

constexpr std::string_view kNewProject =
    "# What this project needs. After an edit, run `envctl create`.\n"
    "format = 1\n";

// The project's two files as they are, and as the request would have the first.
struct State {
  std::optional<std::string> old_text;
  std::string text;
  Project project;
  std::optional<Lock> lock;
  std::string lock_text;
  resolve::Shortage shortage;
};

State read_state(const Workspace& workspace, const SyncRequest& request) {
  State state{.old_text = read_file_if_exists(workspace.project_file())};
  const std::string bytes = state.old_text.value_or(std::string(kNewProject));
  const std::string decoded = decode_text(bytes);
  TomlEditor::Scope scope{.additive = {"packages", "variables"}};
  if (!workspace.environment().empty()) scope.path = {"environments", workspace.environment()};
  TomlEditor editor(decoded, workspace.project_file().native(), scope);
  if (request.edit) request.edit(editor);
  state.project = workspace.parse(editor.text());
  workspace.use_indexes(state.project.indexes);
  // An unedited file keeps its very bytes, and an edited one its line ends.
  state.text = editor.text() == decoded  ? bytes
               : contains(bytes, "\r\n") ? replace_all(editor.text(), "\n", "\r\n")
                                         : editor.text();

  if (auto stored = read_project_lock(workspace)) std::tie(state.lock, state.lock_text) = *stored;
  return state;
}

// Why the lock must be made again; empty if it serves.
std::string reason_to_solve(const Workspace& workspace, const SyncRequest& request,
                            const State& state) {
  if (!state.lock) return "there is none";
  if (request.refresh.any()) return "an update is asked for";
  if (!state.shortage.names.empty()) return "this site lacks some of its files";
  if (!request.locked && resolve::departs_from(*state.lock, request.preferred))
    return "other versions are preferred";
  return staleness(workspace, state.project, *state.lock);
}

// The live generation, if it was made from this very lock, here, and has all its files.
std::optional<env::Generation> serving_generation(const Workspace& workspace, const Lock& lock,
                                                  const std::string& lock_text) {
  auto live = env::Prefix(workspace.prefix()).current();
  const bool serves = live && read_file_if_exists(live->lock_file()) == lock_text &&
                      has_editables_in_place(workspace, lock, *live) &&
                      env::is_complete(live->root);
  return serves ? live : std::nullopt;
}

// Making an environment runs its programs.
void require_this_arch(const Workspace& workspace, const State& state) {
  const Arch arch = choose_arch(state.project.target, state.lock);
  if (arch == kHostArch) return;
  throw Error("the environment is for {}, and this node is {}", arch, kHostArch)
      .hint(
          "make it on an {} node; `{}` takes the same arguments and works here, and so does "
          "`envctl mirror`. For this node, add one: `envctl create --env NAME --arch {}`",
          arch, workspace.command("lock"), kHostArch);
}

bool has_nothing_to_do(const Workspace& workspace, const SyncRequest& request, const State& state) {
  if (state.old_text != state.text || !reason_to_solve(workspace, request, state).empty())
    return false;
  const auto live = serving_generation(workspace, *state.lock, state.lock_text);
  return live && read_file_if_exists(live->project_file()) == state.text;
}

void read_other_environments(const SyncRequest& request, const State& state, bool is_stale,
                             OtherEnvironments& others) {
  const bool is_edited = state.old_text != state.text;
  if (state.project.environments.empty() || request.locked) return;
  if (request.alone && !is_edited) {
    // An update of this one alone is a wish to differ from the others.
    if (is_stale && !request.refresh.any()) others.read_as_fixed(state.text);
    return;
  }
  const bool is_a_change = is_edited || request.lock_only || request.refresh.any();
  if (is_stale || is_a_change) {
    others.read(state.text, {request.refresh, is_a_change, request.lock_only && !request.alone});
  }
}

// The request's preferences go before all others.
resolve::Steering steered(resolve::Steering steering, const Preferences& preferred,
                          const State& state) {
  steering.shortage = state.shortage;
  std::erase_if(steering.preferred, [&](const Preference& each) {
    return contains(preferred, each.name, &Preference::name);
  });
  steering.preferred.insert(steering.preferred.end(), preferred.begin(), preferred.end());
  return steering;
}

Lock solve_among(const Workspace& workspace, const SyncRequest& request, const State& state,
                 bool is_stale, OtherEnvironments& others) {
  using Freedom = resolve::Member::Freedom;
  Reporter quiet;
  const Workspace again = workspace.sibling(workspace.environment(), quiet);
  again.use_indexes(state.project.indexes);
  bool is_first = true;
  const auto solve_once = [&](const resolve::Steering& steering) {
    return make_lock_with_standing_repairs(std::exchange(is_first, false) ? workspace : again,
                                           state.project, state.lock, request.refresh,
                                           steered(steering, request.preferred, state));
  };
  return others.solve_with({state.lock, is_stale ? Freedom::solved : Freedom::follows, solve_once});
}

SyncResult ensure_lock(const Workspace& workspace, const SyncRequest& request, State& state,
                       OtherEnvironments& others) {
  const std::string reason = reason_to_solve(workspace, request, state);
  if (request.locked && !reason.empty()) {
    throw Error("`--locked` needs an up-to-date `{}`, but {}", workspace.lock_file(), reason)
        .hint("run `{}` without `--locked` on a node that has the network",
              workspace.command(request.lock_only ? "lock" : "create"));
  }
  if (!reason.empty() && state.lock && state.lock->request == state.project.request() &&
      !request.refresh.any()) {
    workspace.reporter().note(fmt::format("Updating the lock, because {}", reason));
  }
  read_other_environments(request, state, !reason.empty(), others);
  SyncResult result{state.project, solve_among(workspace, request, state, !reason.empty(), others),
                    state.lock};
  if (request.approve) request.approve(result.lock);
  introduce_records(workspace, result.lock);
  const bool may_have_followed = !state.project.environments.empty();
  if (reason.empty() &&
      !(may_have_followed && format_lock(result.lock) != format_lock(*state.lock)))
    return result;
  if (request.dry_run) {
    keep_prebuilt_wheels(result.lock, state.lock.value_or(Lock()), request.refresh);
  } else {
    complete_lock(workspace, result.lock, state.lock, request.refresh);
  }
  state.lock_text = format_lock(result.lock);
  return result;
}

void install(const Workspace& workspace, const SyncRequest& request, const State& state,
             const Transaction& transaction, SyncResult& result) {
  RepairJob job{state.project, state.lock ? &*state.lock : nullptr, state.text};
  // A repair must not lose the versions that were shared or preferred.
  resolve::Steering steering{.shortage = state.shortage};
  if (!state.project.environments.empty() || !request.preferred.empty())
    steering.preferred = resolve::versions_in(result.lock);
  if (!request.locked) {
    job.lock_with = [&](const Project& project, const Repairs& repairs) {
      Lock lock = make_lock(workspace, project, state.lock, request.refresh, repairs, steering);
      if (request.approve) request.approve(lock);
      complete_lock(workspace, lock, state.lock, request.refresh);
      return lock;
    };
  }
  const env::Prefix prefix(workspace.prefix());
  const bool was_environment = prefix.exists();
  const bool was_there = fs::exists(prefix.root());
  try {
    auto [lock, draft] = install_and_repair(workspace, job, result.lock, state.lock_text);
    result.lock = std::move(lock);
    result.is_broken = draft.verdict.is_broken();
    result.generation = make_live(workspace, transaction, std::move(draft)).name;
  } catch (const std::exception&) {
    if (!was_environment && !prefix.current()) prefix.remove_unused(!was_there);
    throw;
  }
}

void apply_lock(const Workspace& workspace, const SyncRequest& request, const State& state,
                const Transaction& transaction, SyncResult& result) {
  if (request.lock_only) {
    transaction.write(workspace.project_file(), state.text);
    transaction.write(workspace.lock_file(), state.lock_text);
    return;
  }
  const auto live = serving_generation(workspace, result.lock, state.lock_text);
  // A colleague's generation may be closed to us; a new one then takes its place.
  if (live && env::project_variables_of(live->root) == state.project.variables &&
      ::access(live->project_file().parent_path().c_str(), W_OK) == 0) {
    // Only comments, spelling, tasks or other environments can have changed.
    replace_file(live->project_file(), state.text, 0444);
    transaction.commit(*live);
    return;
  }
  install(workspace, request, state, transaction, result);
}

}  // namespace

SyncResult sync(const Workspace& workspace, const SyncRequest& request) {
  State state = read_state(workspace, request);
  OtherEnvironments others(workspace);
  if (request.dry_run) return ensure_lock(workspace, request, state, others);
  if (!request.lock_only) require_this_arch(workspace, state);
  // This takes no lock, so every rank of a job may call it.
  if (!request.lock_only && has_nothing_to_do(workspace, request, state) &&
      !needs_recovery(workspace)) {
    if (request.approve) request.approve(*state.lock);
    env::Prefix(workspace.prefix()).refresh_launchers();
    return {.project = std::move(state.project),
            .lock = *state.lock,
            .previous = std::move(state.lock)};
  }

  if (!request.lock_only) env::Prefix(workspace.prefix()).require_usable();
  const Transaction transaction(workspace);
  state = read_state(workspace, request);
  while (true) {
    OtherEnvironments siblings(workspace);
    SyncResult result = ensure_lock(workspace, request, state, siblings);
    const Repairs known = result.lock.repairs;
    try {
      apply_lock(workspace, request, state, transaction, result);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::not_found || request.locked) throw;
      auto [names, substitutes] = providers::find_shortage(
          result.lock, manifest_of(workspace, result.lock), build_context(workspace));
      if (names.empty() || (workspace.options().offline && substitutes.empty())) throw;
      workspace.reporter().note(
          fmt::format("Taking this site's own release of {}", fmt::join(names, ", ")));
      std::ranges::move(names, std::back_inserter(state.shortage.names));
      std::ranges::move(substitutes, std::back_inserter(state.shortage.substitutes));
      continue;
    }
    siblings.take_repairs(known, result.lock);
    siblings.write_locks(transaction);
    if (!state.project.environments.empty()) update_project_copies(workspace, state.text);
    return result;
  }
}

}  // namespace envctl::ops
