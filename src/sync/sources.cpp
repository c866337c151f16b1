#include "sync/sources.hpp"

#include "build/source.hpp"
#include "env/prefix.hpp"
#include "providers/direct_references.hpp"
#include "sync/assemble.hpp"

namespace envctl::sync {
namespace {

Strings live_labels(const Workspace& workspace) {
  const auto live = env::Prefix(workspace.prefix()).current();
  if (!live) return {};
  Strings labels;
  try {
    for (const Record& each : read_lock(live->lock_file()).packages) labels.push_back(each.label());
  } catch (const Error&) {
    return {};  // A damaged generation is about to be replaced.
  }
  return labels;
}

Strings built_names(const Lock& lock) {
  Strings names;
  for (const Record& record : lock.packages) {
    if (record.recipe) names.push_back(record.name);
  }
  return names;
}

void keep_pin(Record& record, const Record& old) {
  if (record.source() != Source::git || old.source() != Source::git || !record.sha256.empty())
    return;
  const GitTree &now = record.git(), &then = old.git();
  const bool same = now.url == then.url && now.revision == then.revision &&
                    (now.commit.empty() || now.commit == then.commit) && record.recipe &&
                    old.recipe && record.recipe->skip_submodules == old.recipe->skip_submodules;
  if (!same) return;
  record.origin = old.origin;
  record.sha256 = old.sha256;
}

}  // namespace

void apply_local_sources(const Workspace& workspace, const Project& project, Lock& lock) {
  const Strings built = built_names(lock);
  for (const auto& [name, place] : project.sources) {
    const auto found = std::ranges::find(lock.packages, name, &Record::key);
    if (contains(built, name)) {
      providers::take_source_from({place}, workspace.fetch_options(), *found);
    } else if (const auto near = closest(name, built)) {
      throw Error("a source is given for `{}`, which is not built here", name)
          .hint("did you mean `{}`?", *near);
    } else {
      throw Error("a source is given for `{}`, which is not built here", name)
          .hint("drop it from `[sources]` in envctl.toml, or ask for `{} @ {}`", name, place);
    }
  }
}

void drop_unused_build_settings(const Workspace& workspace, Lock& lock) {
  const Strings built = built_names(lock);
  std::erase_if(lock.builds, [&](const auto& each) {
    if (contains(built, each.first)) return false;
    const auto near = closest(each.first, built);
    workspace.reporter().warn(fmt::format(
        "`[build.{0}]` in envctl.toml has no effect, since no {0} is built from source here{1}",
        each.first, near ? fmt::format("; did you mean `{}`?", *near) : ""));
    return true;
  });
}

void keep_pins(Lock& lock, const Lock& old, const resolve::Refresh& refresh) {
  for (Record& record : lock.packages) {
    for (const Record& pinned : old.packages) {
      if (!refresh.covers(pinned)) keep_pin(record, pinned);
    }
  }
}

void pin_repositories(const Workspace& workspace, Lock& lock) {
  for (Record& record : lock.packages) {
    if (record.source() == Source::git) build::pin_repository(record, build_context(workspace));
  }
}

void introduce_records(const Workspace& workspace, const Lock& lock) {
  const Strings known = live_labels(workspace);
  Strings unproved;
  for (const Record& record : lock.packages) {
    if (contains(known, record.label())) continue;
    if (!record.notice.empty()) {
      workspace.reporter().note_once(fmt::format("{}: {}", record.label(), trim(record.notice)));
    }
    if (record.recipe && record.evidence == Evidence::solved) unproved.push_back(record.label());
  }
  if (unproved.empty()) return;
  workspace.reporter().note_once(fmt::format(
      "Untested recipes, never built from the upstream source: {}. Run `envctl selftest` on a GPU "
      "node before a long job",
      fmt::join(unproved, ", ")));
}

}  // namespace envctl::sync
