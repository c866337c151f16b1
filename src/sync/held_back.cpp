#include "sync/held_back.hpp"

#include "manifest/import_facts.hpp"
#include "providers/python_indexes.hpp"
#include "resolve/index_query.hpp"
#include "solve/attempt.hpp"
#include "solve/explain.hpp"
#include "solve/platform.hpp"
#include "spec/marker.hpp"
#include "sync/assemble.hpp"
#include "sync/targeting.hpp"

namespace envctl::sync {
namespace {

constexpr std::string_view kMark = "the target holds it back from ";

// Empty if the target could run it.
std::string obstacle_to(const Record& release, const Manifest& manifest, const Target& target,
                        const Lock& lock) {
  solve::Goal goal{.target = target};
  for (const Dependency& each : release.depends) {
    if (contains(manifest.names.held, each.requirement.name) &&
        each.requirement.name != solve::kPython &&
        marker_holds(each.requirement.marker, lock.interpreter()))
      goal.packages.push_back(each.requirement);
  }
  if (goal.packages.empty() || solve::attempt(manifest, goal)) return "";
  const solve::Explanation conflict = solve::explain(solve::make_problem(manifest, goal));
  Strings lines = conflict.lines;
  std::erase_if(lines, [](const std::string& each) { return each.starts_with("you ask for"); });
  return fmt::to_string(fmt::join(lines, "; "));
}

}  // namespace

std::optional<Record> newest_release(const Workspace& workspace, const Requirement& wanted,
                                     const Lock& lock) {
  const Manifest& manifest = workspace.manifest_of(lock);
  if (contains(manifest.names.family, wanted.name) && wanted.name != solve::kTorch)
    return std::nullopt;  // It follows torch.
  if (manifest.guards(wanted.name)) {
    Record newest{.name = wanted.name};
    const auto collect = [&](const Strings& names, const Version& version) {
      if (names.front() == wanted.name && wanted.versions.contains(version))
        newest.version = std::max(newest.version, version);
      return false;
    };
    for (const Record* each : manifest.offering(wanted.name, collect))
      collect({each->key()}, each->version);
    newest.depends = {
        {Requirement::parse(fmt::format("{}=={}", wanted.name, newest.version.str()))}};
    return newest;
  }
  const bool is_for_gpu =
      std::ranges::any_of(lock.closure_of({wanted.name}), [&](const Record* each) {
        return each->name != solve::kPython && each->source() == Source::pypi &&
               manifest.guards(*each);
      });
  if (workspace.options().offline || (!is_for_gpu && wanted.extras.empty())) return std::nullopt;
  const IndexQuery query{.python = lock.interpreter().python,
                         .arch = lock.arch(),
                         .glibc = resolve::usable_glibc({.target = lock.target}, manifest),
                         .requirements = {{.name = wanted.name, .versions = wanted.versions}},
                         .wheels_only = {":all:"},
                         .with_dependencies = false};
  Reporter quiet;
  const auto answer = providers::ask_indexes(query, build_context(workspace.with_reporter(quiet)));
  return answer && !answer->found.empty() ? std::optional(answer->found.front()) : std::nullopt;
}

void note_held_back(const Workspace& workspace, const Project& project, const Target& target,
                    const Strings& reasons, const std::optional<Lock>& old, Lock& lock) {
  if (target.gpus.empty() || project.profile == "cpu" || !lock.base.empty() ||
      !project.exclude_newer.empty())
    return;
  const auto is_about_target = [](const std::string& each) {
    return mentions(each, solve::kDriver) || mentions(each, solve::kCuda);
  };
  const auto reason = std::ranges::find_if(reasons, is_about_target);
  for (const Requirement& wanted : project.packages) {
    const auto record = std::ranges::find(lock.packages, wanted.name, &Record::key);
    const bool is_pinned = wanted.versions.str().starts_with("==") || !wanted.url.empty();
    if (record == lock.packages.end() || is_pinned || record->source() != Source::pypi ||
        !record->notice.empty())
      continue;
    if (const Record* before = old ? old->provider_of(wanted.name) : nullptr;
        before != nullptr && before->version == record->version &&
        old->target == target_to_record(lock, project.target)) {
      if (is_held_back(*before)) record->notice = before->notice;
      continue;
    }
    if (contains(lock.repairs, wanted.name,
                 [](const Repair& each) { return each.requirement.name; }))
      continue;
    const auto newest = newest_release(workspace, wanted, lock);
    if (!newest || newest->version <= record->version) continue;
    std::string cause = obstacle_to(*newest, workspace.manifest_of(lock), target, lock);
    if (cause.empty() && reason != reasons.end()) cause = *reason;
    if (!cause.empty())
      record->notice = fmt::format("{}{}: {}", kMark, newest->version.str(), cause);
  }
}

bool is_held_back(const Record& record) {
  return record.notice.starts_with(kMark);
}

Strings notes_of_cpu_builds(const Project& project, const Target& target, const Lock& lock) {
  const auto is_asked_for = [&](const std::string& name) {
    return contains(project.packages, name, &Requirement::name) ||
           contains(lock.repairs, name, &Repair::spec) ||
           lock.provider_of(solve::kTorch) == nullptr;
  };
  Strings notes;
  for (const auto& [name, text] : import_facts().gpu_builds) {
    const auto [plugin, spec] = split_once(text, " ");
    const auto is_plugin = [&](const Record& each) {
      return glob_match(plugin, each.name) ||
             (each.name.starts_with(name) && !each.version.local().empty());
    };
    if (!target.gpus.empty() && project.profile != "cpu" && lock.provider_of(name) != nullptr &&
        is_asked_for(name) && std::ranges::none_of(lock.packages, is_plugin))
      notes.push_back(fmt::format(
          "Plain {} runs only on the CPU; for the GPU, run `envctl add '{}'`", name, spec));
  }
  return notes;
}

}  // namespace envctl::sync
