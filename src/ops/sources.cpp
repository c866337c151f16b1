#include "ops/sources.hpp"

#include "build/inputs.hpp"
#include "build/source.hpp"
#include "env/prefix.hpp"
#include "ops/assemble.hpp"
#include "ops/placed.hpp"

namespace envctl::ops {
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
  const bool same = record.source == Source::git && old.source == Source::git &&
                    record.location == old.location && record.revision == old.revision &&
                    (record.commit.empty() || record.commit == old.commit) && record.recipe &&
                    old.recipe && record.recipe->skip_submodules == old.recipe->skip_submodules;
  if (!same || !record.sha256.empty()) return;
  record.commit = old.commit;
  record.submodules = old.submodules;
  record.sha256 = old.sha256;
}

}  // namespace

void expose_build_requirements(Record& record) {
  if (!record.recipe) return;
  for (const std::string& spec : record.recipe->requirements) {
    record.depends.push_back({Requirement::parse(spec), ""});
  }
}

void hide_build_requirements(Lock& lock, const solve::Request& request) {
  Strings for_builds;
  for (Record& record : lock.packages) {
    for (const std::string& spec : record.recipe ? record.recipe->requirements : Strings()) {
      const auto last =
          std::find_if(record.depends.rbegin(), record.depends.rend(),
                       [&](const Dependency& each) { return each.requirement.str() == spec; });
      if (last != record.depends.rend()) record.depends.erase(last.base() - 1);
      for_builds.push_back(Requirement::parse(spec).name);
    }
  }
  const build::Records candidates = build::closure_of(lock, std::move(for_builds));
  Strings roots{"python"};
  for (const Requirement& each : request.packages) roots.push_back(each.name);
  if (request.profile != nullptr) {
    for (const auto& each : request.profile->depends) roots.push_back(each.requirement.name);
    for (const auto& each : request.profile->wishes) roots.push_back(each.requirement.name);
  }
  for (const Record& record : lock.packages) {
    if (!contains(candidates, &record)) roots.push_back(record.key());
  }
  const build::Records running = build::closure_of(lock, std::move(roots));
  for (Record& record : lock.packages) {
    record.build_only = record.source != Source::base && !contains(running, &record);
  }
}

void apply_local_sources(const Workspace& workspace, const Project& project, Lock& lock) {
  const Strings built = built_names(lock);
  for (const auto& [name, place] : project.sources) {
    const auto found = std::ranges::find(lock.packages, name, &Record::key);
    if (contains(built, name)) {
      take_source_from(workspace, place, *found);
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

void keep_pins(Lock& lock, const std::vector<Record>& pinned) {
  for (Record& record : lock.packages) {
    for (const Record& old : pinned) keep_pin(record, old);
  }
}

void pin_repositories(const Workspace& workspace, Lock& lock) {
  for (Record& record : lock.packages) {
    if (record.source == Source::git) build::pin_repository(record, build_context(workspace));
  }
}

std::string source_drift(const Workspace& workspace, const Record& record) {
  if (record.source == Source::git && record.sha256.empty()) {
    return fmt::format("the source of {} is not pinned", record.name);
  }
  // With the source gone, the store or a mirror may still have what was made of it.
  if (record.source != Source::path || !fs::exists(workspace.resolve(record.location))) return "";
  if (!record.outside && !record.recipe) return "";
  if (build::local_hash(record, workspace.fetch_options()) == record.sha256) return "";
  return fmt::format("`{}` has changed", record.location);
}

void introduce_records(const Workspace& workspace, const Lock& lock) {
  const Strings known = live_labels(workspace);
  Strings unproved;
  for (const Record& record : lock.packages) {
    if (contains(known, record.label())) continue;
    if (!record.notice.empty()) {
      workspace.reporter().note(fmt::format("{}: {}", record.label(), trim(record.notice)));
    }
    if (record.recipe && record.evidence == Evidence::solved) unproved.push_back(record.label());
  }
  if (unproved.empty()) return;
  workspace.reporter().note(fmt::format(
      "Untested recipes, never built from the upstream source: {}. Run `envctl selftest` on a GPU "
      "node before a long job",
      fmt::join(unproved, ", ")));
}

}  // namespace envctl::ops
