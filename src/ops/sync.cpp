#include "ops/sync.hpp"

#include <unistd.h>

#include "env/receipt.hpp"
#include "ops/assemble.hpp"
#include "ops/prebuilt.hpp"
#include "ops/repair_loop.hpp"
#include "ops/sources.hpp"
#include "ops/transaction.hpp"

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
};

State read_state(const Workspace& workspace, const SyncRequest& request) {
  State state{.old_text = read_file_if_exists(workspace.project_file())};
  const std::string bytes = state.old_text.value_or(std::string(kNewProject));
  const std::string decoded = decode_text(bytes);
  TomlEditor editor(decoded, workspace.project_file().native());
  if (request.edit) request.edit(editor);
  state.project = parse_project(editor.text(), workspace.project_file());
  workspace.use_indexes(state.project.indexes);
  // An unedited file keeps its very bytes, and an edited one its line ends.
  state.text = editor.text() == decoded  ? bytes
               : contains(bytes, "\r\n") ? replace_all(editor.text(), "\n", "\r\n")
                                         : editor.text();

  if (auto text = read_file_if_exists(workspace.lock_file())) {
    state.lock_text = *std::move(text);
    try {
      state.lock = parse_lock(decode_text(state.lock_text), workspace.lock_file());
    } catch (Error& error) {
      if (error.kind() == Error::Kind::newer_format) throw;
      throw std::move(error).hint(
          "restore the lock from version control, or delete it to solve afresh");
    }
  }
  return state;
}

// Why the lock must be made again; empty if it serves.
std::string reason_to_solve(const Workspace& workspace, const SyncRequest& request,
                            const State& state) {
  if (!state.lock) return "there is none";
  return request.refresh.any() ? "an update is asked for"
                               : staleness(workspace, state.project, *state.lock);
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

bool has_nothing_to_do(const Workspace& workspace, const SyncRequest& request, const State& state) {
  if (state.old_text != state.text || !reason_to_solve(workspace, request, state).empty())
    return false;
  const auto live = serving_generation(workspace, *state.lock, state.lock_text);
  return live && read_file_if_exists(live->project_file()) == state.text;
}

// A repair that stands in the way of the new request, or whose package is gone, is given up. The
// trial finds it again if it is still needed.
Lock lock_with_standing_repairs(const Workspace& workspace, const SyncRequest& request,
                                const State& state) {
  Repairs repairs = state.lock
                        ? resolve::standing_repairs(*state.lock, state.project, request.refresh)
                        : Repairs();
  while (!repairs.empty()) {
    try {
      Lock lock = make_lock(workspace, state.project, state.lock, request.refresh, repairs);
      const auto is_moot = [&](const Repair& each) {
        const auto [name, version] = split_once(each.mends, " ");
        return !name.empty() && lock.version_of(name) != Version::try_parse(version);
      };
      if (std::erase_if(repairs, is_moot) == 0) return lock;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::conflict) throw;
      repairs.clear();
    }
  }
  return make_lock(workspace, state.project, state.lock, request.refresh, {});
}

// What a new lock needs before it can be installed.
void complete_lock(const Workspace& workspace, const SyncRequest& request, const State& state,
                   Lock& lock) {
  if (!request.dry_run) pin_repositories(workspace, lock);
  keep_prebuilt_wheels(lock, state.lock.value_or(Lock()), request.refresh);
  if (!request.dry_run) find_prebuilt_wheels(workspace, lock, state.lock, request.refresh);
}

SyncResult ensure_lock(const Workspace& workspace, const SyncRequest& request, State& state) {
  SyncResult result{.project = state.project, .previous = state.lock};
  const std::string reason = reason_to_solve(workspace, request, state);
  if (reason.empty()) {
    result.lock = *state.lock;
    if (request.approve) request.approve(result.lock);
    introduce_records(workspace, result.lock);
    return result;
  }
  if (request.locked) {
    throw Error("`--locked` needs an up-to-date `{}`, but {}", workspace.lock_file(), reason)
        .hint("run `envctl create` without `--locked` on a node that has the network");
  }
  if (state.lock && state.lock->request == state.project.request() && !request.refresh.any()) {
    workspace.reporter().note(fmt::format("Updating the lock, because {}", reason));
  }
  result.lock = lock_with_standing_repairs(workspace, request, state);
  if (request.approve) request.approve(result.lock);
  introduce_records(workspace, result.lock);
  complete_lock(workspace, request, state, result.lock);
  state.lock_text = format_lock(result.lock);
  return result;
}

void install(const Workspace& workspace, const SyncRequest& request, const State& state,
             const Transaction& transaction, SyncResult& result) {
  RepairJob job{state.project, state.lock ? &*state.lock : nullptr, state.text};
  if (!request.locked) {
    job.lock_with = [&](const Project& project, const Repairs& repairs) {
      Lock lock = make_lock(workspace, project, state.lock, request.refresh, repairs);
      if (request.approve) request.approve(lock);
      complete_lock(workspace, request, state, lock);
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

}  // namespace

SyncResult sync(const Workspace& workspace, const SyncRequest& request) {
  State state = read_state(workspace, request);
  if (request.dry_run) return ensure_lock(workspace, request, state);
  // This takes no lock, so every rank of a job may call it.
  if (has_nothing_to_do(workspace, request, state) && !needs_recovery(workspace)) {
    if (request.approve) request.approve(*state.lock);
    env::Prefix(workspace.prefix()).refresh_launchers();
    return {.project = std::move(state.project),
            .lock = *state.lock,
            .previous = std::move(state.lock)};
  }

  env::Prefix(workspace.prefix()).require_usable();
  const Transaction transaction(workspace);
  state = read_state(workspace, request);
  SyncResult result = ensure_lock(workspace, request, state);
  const auto live = serving_generation(workspace, result.lock, state.lock_text);
  // A colleague's generation may be closed to us; a new one then takes its place.
  if (live && ::access(live->project_file().parent_path().c_str(), W_OK) == 0) {
    // Only comments or spelling can have changed.
    replace_file(live->project_file(), state.text, 0444);
    transaction.commit(*live);
    return result;
  }
  install(workspace, request, state, transaction, result);
  return result;
}

}  // namespace envctl::ops
