#include "ops/sync.hpp"

#include <unistd.h>

#include "env/receipt.hpp"
#include "ops/assemble.hpp"
#include "ops/install.hpp"
#include "ops/prebuilt.hpp"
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
  result.lock = make_lock(workspace, state.project, state.lock, request.refresh, {});
  if (request.approve) request.approve(result.lock);
  introduce_records(workspace, result.lock);
  if (!request.dry_run) pin_repositories(workspace, result.lock);
  keep_prebuilt_wheels(result.lock, state.lock.value_or(Lock()), request.refresh);
  if (!request.dry_run) find_prebuilt_wheels(workspace, result.lock, state.lock, request.refresh);
  state.lock_text = format_lock(result.lock);
  return result;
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
  result.generation =
      install(workspace, transaction, result.lock, {state.text, state.lock_text}).name;
  return result;
}

}  // namespace envctl::ops
