#include "sync/prebuilt.hpp"

#include "build/inputs.hpp"
#include "build/prebuilt.hpp"
#include "build/result.hpp"
#include "check/check.hpp"
#include "sync/assemble.hpp"

namespace envctl::sync {
namespace {

// The old lock's record, if the same wheels were on offer to it, for the same GPUs.
const Record* earlier_choice(const Record& record, const Lock& lock, const Lock& old,
                             const resolve::Refresh& refresh) {
  const Record* before = old.provider_of(record.name);
  if (before == nullptr || refresh.everything || contains(refresh.names, record.name))
    return nullptr;
  const bool is_same =
      lock.target.gpus == old.target.gpus &&
      build::prebuilt_candidates(old, *before) == build::prebuilt_candidates(lock, record);
  // Each torch 2.1.x has one name for its wheel, and the proof that it links was for one of them.
  return is_same && before->recipe &&
                 build::build_key(old, *before) == build::build_key(lock, record)
             ? before
             : nullptr;
}

// Why the record's wheel would not work among the packages that it needs; empty if it would.
std::string objection_to(const Workspace& workspace, const Lock& lock, const Record& record,
                         const store::Entry& wheel) {
  const Strings missing = build::missing_outputs(*record.recipe, build::FileTree::of_entry(wheel));
  if (!missing.empty()) return "it lacks " + missing.front();

  const TempFolder scratch = workspace.store().scratch();
  const Path generation = scratch.path() / "env";
  materialize_part(workspace, lock, {record.key()}, generation);
  const check::Report report =
      check::check_generation(generation, {}, scratch.path(), record.prebuilt->sha256);
  for (const check::Finding& finding : report.findings) {
    // A file has no package if its wheel's RECORD leaves it out.
    const bool is_its_own = finding.label.empty() || finding.label.starts_with(record.name + " ");
    if (finding.severity == check::Severity::error && is_its_own) {
      return replace_all(finding.lines.front(), generation.native() + "/", "");
    }
  }
  return "";
}

// Leaves the wheel in the record if it works.
bool try_wheel(const Workspace& workspace, const Lock& lock, Record& record, PrebuiltWheel wheel) {
  std::optional<store::Entry> entry;
  std::string objection;
  try {
    entry = build::fetch_prebuilt(wheel, build_context(workspace));
    if (!entry) return false;
    store::dist_info_of(*entry);
  } catch (const Error& error) {
    if (error.code() != 0 || error.kind() == Error::Kind::outage) throw;
    objection = error.what();  // A proxy's error page, perhaps.
  }
  record.prebuilt = wheel;
  if (objection.empty()) objection = objection_to(workspace, lock, record, *entry);
  if (objection.empty()) return true;
  record.prebuilt.reset();
  workspace.reporter().note(fmt::format("Not using `{}`: {}", wheel.file, objection));
  return false;
}

}  // namespace

void keep_prebuilt_wheels(Lock& lock, const Lock& old, const resolve::Refresh& refresh) {
  for (Record& record : lock.packages) {
    if (!record.recipe || record.recipe->prebuilt.files.empty()) continue;
    const Record* before = earlier_choice(record, lock, old, refresh);
    record.prebuilt = before != nullptr ? before->prebuilt : std::nullopt;
  }
}

void find_prebuilt_wheels(const Workspace& workspace, Lock& lock, const std::optional<Lock>& old,
                          const resolve::Refresh& refresh) {
  for (const Record* each : build::build_order(lock)) {
    Record& record = lock.packages[static_cast<size_t>(each - lock.packages.data())];
    const auto wheels = build::prebuilt_candidates(lock, record);
    if (wheels.empty() || (old && earlier_choice(record, lock, *old, refresh) != nullptr)) continue;
    if (lock.arch() != kHostArch) {
      workspace.reporter().note(fmt::format(
          "{} will be built from source. To try its makers' wheels, run this on an {} node: {} {}",
          record.label(), lock.arch(), workspace.command("update"), record.name));
      continue;
    }
    const auto works = [&](const PrebuiltWheel& wheel) {
      return try_wheel(workspace, lock, record, wheel);
    };
    if (std::ranges::any_of(wheels, works)) {
      workspace.reporter().note(fmt::format("Using the prebuilt `{}`", record.prebuilt->file));
    } else if (build::may_download_prebuilt(workspace.fetch_options())) {
      workspace.reporter().note(fmt::format("No prebuilt wheel of {} fits", record.label()));
    }
  }
}

}  // namespace envctl::sync
