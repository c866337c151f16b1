#include "sync/live_installer.hpp"

#include <unistd.h>

#include "build/inputs.hpp"
#include "env/patches.hpp"
#include "env/receipt.hpp"
#include "manifest/import_facts.hpp"
#include "providers/release_history.hpp"
#include "providers/site_releases.hpp"
#include "solve/platform.hpp"
#include "sync/assemble.hpp"
#include "sync/driver.hpp"
#include "sync/home.hpp"
#include "sync/locking.hpp"
#include "sync/patches.hpp"
#include "sync/prebuilt.hpp"
#include "sync/sources.hpp"
#include "sync/verdict_note.hpp"

namespace envctl::sync {
namespace {

using resolve::Fault;

// An old sdist often fails with a new Python or a new setuptools, which can be stepped back too.
// A CUDA build is too long to be tried again and again.
Fault fault_of_build(const Record& record, const Lock& lock) {
  Fault fault{.package = record.name,
              .text = record.label() + " cannot be built",
              .involved = {std::string(solve::kPython), record.name},
              .may_be_repaired = record.outside && record.source() == Source::pypi &&
                                 !build::compiles_with(lock, record, solve::kNvcc)};
  for (const std::string& spec : record.recipe->requirements)
    fault.involved.push_back(Requirement::parse(spec).name);
  return fault;
}

void review_additions(const Attempt& attempt, const Lock& lock, Reporter& reporter) {
  for (const Requirement& pin : attempt.presumed_programs) {
    const Record* record = lock.provider_of(pin.name);
    if (record == nullptr || record->distributions().empty()) continue;
    throw Error(
        "`{}` cannot be had beside the rest, and a Python package's pin is not dropped unasked",
        pin.str())
        .hint("`--loosen` takes {}", record->label())
        .about(pin.name);
  }
  const Interpreter python = lock.interpreter();
  const auto applies = [&](const Additions::Item& each) {
    return marker_holds(each.requirement.marker, python);
  };
  if (attempt.additions.items.empty() || std::ranges::any_of(attempt.additions.items, applies))
    return;
  reporter.warn(fmt::format(
      "their markers leave out all these packages under Python {}; `--python` chooses another",
      python.python.leading(2)));
}

Verdict verdict_of_failure(const Workspace& workspace, const Lock& lock, const Error& error) {
  if (error.kind() == Error::Kind::failed_build)
    return {.faults = {fault_of_build(*lock.provider_of(error.subject()), lock)}, .failure = error};
  auto shortage =
      providers::find_shortage(lock, workspace.manifest_of(lock), build_context(workspace));
  if (workspace.options().offline && shortage.substitutes.empty()) shortage.names.clear();
  return {.failure = error, .shortage = std::move(shortage)};
}

}  // namespace

Stored read_stored(const Workspace& workspace) {
  Stored stored{.project_text = read_file_if_exists(workspace.project_file())};
  if (auto lock = read_project_lock(workspace))
    std::tie(stored.lock, stored.lock_text) = *std::move(lock);
  return stored;
}

LiveInstaller::~LiveInstaller() {
  draft_.reset();
  try {
    const env::Prefix prefix(workspace_.prefix());
    if (had_prefix_ && !prefix.current()) prefix.remove_unused(!*had_prefix_);
    if (had_prefix_) unlink_empty_home(workspace_.folder());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): another error is on its way
  }
}

Attempt LiveInstaller::first_attempt(const Additions& additions, const Repairs& shared) const {
  if (!stored_.lock || stored_.lock->repairs.empty()) return {additions, joined({}, shared)};
  const Project project =
      edit_project(workspace_, stored_.project_text, job_.settings, additions).project;
  return {additions,
          joined(resolve::standing_repairs(*stored_.lock, project, job_.refresh), shared)};
}

// Empty if the project's lock serves.
std::string LiveInstaller::reason_to_solve(const Project& project, const Attempt& attempt) const {
  if (!stored_.lock) return "there is none";
  if (job_.refresh.any()) return "an update is asked for";
  if (attempt.aim || lacks_repairs(*stored_.lock, attempt.repairs)) return "it needs a repair";
  if (!attempt.shortage.names.empty()) return "this site lacks some of its files";
  if ((!workspace_.options().locked || job_.settings.lists) &&
      resolve::departs_from(*stored_.lock, attempt.additions.preferences))
    return "other versions are preferred";
  return staleness(workspace_, project, *stored_.lock);
}

// The live generation, if it was made from this very lock, here, and has all its files. A
// colleague's may be closed to us; a new one then takes its place.
std::optional<env::Generation> LiveInstaller::serving_generation(const Plan& plan) const {
  auto live = env::Prefix(workspace_.prefix()).current();
  if (!live || job_.renews || read_file_if_exists(live->lock_file()) != plan.files.lock ||
      !has_editables_in_place(workspace_, plan.lock, *live) || !env::is_complete(live->root) ||
      !env::edited_files(live->root).empty())
    return std::nullopt;
  const bool serves = read_file_if_exists(live->project_file()) == plan.files.project ||
                      (env::project_variables_of(live->root) == plan.project.variables &&
                       ::access(live->project_file().parent_path().c_str(), W_OK) == 0);
  return serves ? live : std::nullopt;
}

std::optional<Plan> LiveInstaller::plan_in_force(const Additions& additions) const {
  auto [text, project] = edit_project(workspace_, stored_.project_text, job_.settings, additions);
  if (stored_.project_text != text || !reason_to_solve(project, {additions}).empty())
    return std::nullopt;
  Plan plan{std::move(project), *stored_.lock, {text, stored_.lock_text}};
  const auto live = serving_generation(plan);
  if (!live || read_file_if_exists(live->project_file()) != text) return std::nullopt;
  return plan;
}

Answer<Plan> LiveInstaller::plan(const Attempt& attempt) {
  Reporter& reporter = workspace_.reporter();
  const std::optional<Lock>& old = stored_.lock;
  if (!attempt.concession.empty()) reporter.warn(attempt.concession);
  auto [text, project] =
      edit_project(workspace_, stored_.project_text, job_.settings, attempt.additions);
  const std::string reason = reason_to_solve(project, attempt);
  if (reason.empty()) return Plan{std::move(project), *old, {text, stored_.lock_text}};
  if (workspace_.options().locked) {
    if (job_.lock_only) {
      throw Error("`{}` is out of date: {}", workspace_.lock_file(), reason)
          .hint("run `{}`", workspace_.command("lock"));
    }
    throw Error("`--locked` needs an up-to-date `{}`, but {}", workspace_.lock_file(), reason)
        .hint("run `{}` without `--locked` on a node that has the network",
              workspace_.command("create"));
  }
  if (old && old->request == project.request() && !job_.refresh.any() && !attempt.aim)
    reporter.note(fmt::format("Updating the lock, because {}", reason));

  resolve::Steering steering{attempt.additions.preferences, attempt.shortage};
  for (const Preference& each : shared_) {
    if (!contains(steering.preferred, each.name, &Preference::name))
      steering.preferred.push_back(each);
  }
  const Workspace workspace = workspace_.for_project(project);
  Answer<Lock> lock = make_lock(workspace, project, old, job_.refresh, attempt.repairs, steering);
  if (!lock) return lock.conflict();
  review_additions(attempt, *lock, reporter);
  if (!std::exchange(has_introduced_, true)) introduce_records(workspace, *lock);
  if (job_.dry_run) {
    keep_prebuilt_wheels(*lock, old.value_or(Lock()), job_.refresh);
  } else {
    complete_lock(workspace, *lock, old, job_.refresh);
  }
  ProjectFiles files{text, format_lock(*lock)};
  return Plan{std::move(project), std::move(*lock), std::move(files), true};
}

void LiveInstaller::make_draft_of(const Plan& plan) {
  const env::Prefix prefix(workspace_.prefix());
  if (workspace_.prefix() == workspace_.default_prefix()) link_home(workspace_.folder());
  if (!had_prefix_ && !prefix.exists()) had_prefix_ = fs::exists(prefix.root());
  const auto live = drafted_ == ProjectFiles() ? prefix.current() : std::nullopt;
  if (live) require_edits_saved(workspace_, *live, job_.closes);
  if (const Strings edited = live ? env::edited_files(live->root) : Strings(); !edited.empty()) {
    workspace_.reporter().warn(
        fmt::format("{} edited in `{}`, such as `{}`; the new environment has the packages' own, "
                    "and `gc` keeps the edits",
                    counted(edited.size(), "file") + (edited.size() == 1 ? " was" : " were"),
                    live->root, edited.front()));
  }
  std::optional<TempFolder> earlier;
  if (draft_) earlier = std::move(draft_->folder);
  draft_.reset();
  draft_ =
      make_draft(workspace_.for_project(plan.project), plan.lock, plan.files, std::move(earlier));
  drafted_ = plan.files;
}

Verdict LiveInstaller::install(const Plan& plan) {
  if (!std::exchange(has_introduced_, true)) introduce_records(workspace_, plan.lock);
  if (job_.dry_run || job_.lock_only) return {};
  if (const auto live = serving_generation(plan))
    return judge_again(workspace_.for_project(plan.project), plan.lock, live->root);
  try {
    make_draft_of(plan);
  } catch (const Error& error) {
    const bool may_lack_file =
        error.kind() == Error::Kind::missing_file && !workspace_.options().locked;
    if (!may_lack_file && error.kind() != Error::Kind::failed_build) throw;
    Verdict verdict = verdict_of_failure(workspace_.for_project(plan.project), plan.lock, error);
    if (const Strings& names = verdict.shortage.names; !names.empty())
      workspace_.reporter().note(
          fmt::format("Taking this site's own release of {}", fmt::join(names, ", ")));
    return verdict;
  }
  return draft_->verdict;
}

template <typename Advice>
auto LiveInstaller::consult(Advice advice, const Fault& fault, const Plan& plan) const {
  const Workspace workspace = workspace_.for_project(plan.project);
  const Manifest& manifest = workspace.manifest_of(plan.lock);
  providers::IndexHistory history(plan.lock, manifest, build_context(workspace));
  const Lock* old = stored_.lock ? &*stored_.lock : nullptr;
  return advice(fault, plan.lock, resolve::fixed_packages(plan.project, plan.lock, old, manifest),
                manifest, history);
}

// No other release mends what a patch has just broken, but the patch may need a further package.
bool LiveInstaller::may_repair(const Fault& fault) const {
  const auto is_saved = [](const auto& patch) { return !patch.second.empty(); };
  return fault.may_be_repaired &&
         (!fault.missing_module.empty() || std::ranges::none_of(job_.settings.patches, is_saved));
}

std::vector<Repairs> LiveInstaller::propose(const Fault& fault, const Plan& plan, size_t wanted) {
  if (!may_repair(fault)) return {};
  if (announced_.insert(fault.text).second)
    workspace_.reporter().note(
        fmt::format("Looking for a repair, because {}", split_lines(fault.text).front()));
  return consult([&](auto&&... facts) { return resolve::propose_repairs(facts..., wanted); }, fault,
                 plan);
}

// Each try imports the whole program, which is quick only without the stack.
std::optional<Repair> LiveInstaller::advance(const Repair& repair, const Plan& plan,
                                             const Version& fails) {
  constexpr uint64_t kCheapBytes = 150 << 20;
  uint64_t bytes = 0;
  for (const Record& each : plan.lock.packages)
    bytes += each.source() == Source::pypi ? each.size : 0;
  const std::string& name = repair.requirement.name;
  if (bytes > kCheapBytes || plan.lock.version_of(solve::kTorch) || name == solve::kPython ||
      import_facts().companions.contains(name))
    return std::nullopt;
  const Workspace workspace = workspace_.for_project(plan.project);
  providers::IndexHistory history(plan.lock, workspace.manifest_of(plan.lock),
                                  build_context(workspace));
  return resolve::advance_repair(repair, *plan.lock.version_of(name), fails, history);
}

std::vector<Requirement> LiveInstaller::suggest(const Fault& fault, const Plan& plan) const {
  if (!may_repair(fault)) return {};
  return consult(resolve::suggest_pins, fault, plan);
}

std::string LiveInstaller::commit(const Plan& plan, const Transaction& transaction) {
  if (job_.lock_only) {
    transaction.write(workspace_.project_file(), plan.files.project);
    transaction.write(workspace_.lock_file(), plan.files.lock);
    return "";
  }
  if (!draft_ || drafted_ != plan.files) {
    if (const auto live = serving_generation(plan)) {
      // Only comments, spelling, tasks or other environments can have changed.
      if (read_file_if_exists(live->project_file()) != plan.files.project)
        workspace_.write_project_copy(live->project_file(), plan.files.project);
      transaction.commit(*live);
      return "";
    }
    make_draft_of(plan);
  }
  const auto old = env::Prefix(workspace_.prefix()).current();
  if (old) require_edits_saved(workspace_, *old, job_.closes);
  const env::Generation made =
      make_live(workspace_, transaction, *std::exchange(draft_, std::nullopt));
  had_prefix_.reset();
  for (const std::string& key : old ? env::open_packages(old->root) : Strings()) {
    env::seal_package(old->root, key);
    workspace_.reporter().note(
        fmt::format("To edit {0} further, run `{1} {0}` again", key, workspace_.command("patch")));
  }
  return made.name;
}

}  // namespace envctl::sync
