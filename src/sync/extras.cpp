#include "sync/extras.hpp"

#include "catalog/measure.hpp"
#include "spec/marker.hpp"
#include "sync/held_back.hpp"

namespace envctl::sync {
namespace {

// A locked record has lost the dependencies of the extras that nobody asked for.
Strings extras_of(const Record& locked, const Manifest& manifest) {
  const Record* whole = manifest.find(locked);
  std::set<std::string> extras(locked.extras.begin(), locked.extras.end());
  for (const Dependency& each : (whole != nullptr ? *whole : locked).depends) {
    extras.merge(extras_in(each.requirement.marker));
  }
  return {extras.begin(), extras.end()};
}

// By package.
std::map<std::string, std::set<std::string>> extras_asked_for(const Lock& lock) {
  std::map<std::string, std::set<std::string>> asked;
  const auto note = [&](const Requirement& wanted) {
    if (wanted.extras.empty() || !marker_holds(wanted.marker, lock.interpreter())) return;
    asked[wanted.name].insert(wanted.extras.begin(), wanted.extras.end());
  };
  std::ranges::for_each(lock.request.requirements(), note);
  for (const Record& record : lock.packages) {
    for (const Dependency& each : record.depends) note(each.requirement);
  }
  return asked;
}

// The first dependency that an extra brings and the lock lacks; else empty.
std::string lacking_for(const std::string& extra, const Record& whole, const Lock& lock) {
  const Interpreter python = lock.interpreter();
  for (const auto& [wanted, reason, scope] : whole.depends) {
    if (!marker_holds(wanted.marker, python, extra) || marker_holds(wanted.marker, python))
      continue;
    if (lock.closure_of({wanted.name}).empty()) return wanted.name;
  }
  return "";
}

}  // namespace

void require_known_extras(const Workspace& workspace, const Project& project,
                          const Manifest& manifest, const Lock& lock,
                          const std::optional<Lock>& old) {
  for (const Requirement& wanted : project.packages) {
    const Record* record = wanted.extras.empty() ? nullptr : lock.provider_of(wanted.name);
    if (record == nullptr) continue;
    const bool is_new = !old || !old->request.has(wanted);
    if (!is_new && old->version_of(wanted.name) == lock.version_of(wanted.name)) continue;
    const Strings known = extras_of(*record, manifest);
    for (const std::string& extra : wanted.extras) {
      if (contains(known, extra)) continue;
      const auto near = closest(extra, known);
      const bool is_recipe = record->recipe && !record->outside;
      // It is no misspelling if only the other packages have kept an older release.
      const auto newest = is_recipe || is_held_back(*record)
                              ? std::nullopt
                              : newest_release(workspace, {wanted.name, wanted.extras}, lock);
      if (is_recipe || !is_new || workspace.options().loosen ||
          (newest && contains(newest->extras, extra))) {
        workspace.reporter().warn(fmt::format(
            "{}{} has no extra `{}`, so that adds nothing; ask for any further package by name",
            is_recipe ? "the recipe for " : "", record->label(), extra));
        continue;
      }
      if (is_held_back(*record)) {
        throw Error("{} is too old for the extra `{}`, and {}", record->label(), extra,
                    record->notice)
            .about(wanted.name)
            .hint("use a newer driver, or choose among: {}", fmt::join(known, ", "));
      }
      throw Error("`{}` {} has no extra `{}`", wanted.name, record->version_as(wanted.name)->str(),
                  extra)
          .about(wanted.name)
          .hint("{}", near            ? fmt::format("did you mean `{}`?", *near)
                      : known.empty() ? "it has none; leave the brackets out"
                                      : fmt::format("leave it out, or choose among: {}",
                                                    fmt::join(known, ", ")));
    }
  }
}

void require_extras_locked(const Workspace& workspace, const Lock& lock,
                           const PackageEntries& entries) {
  auto asked = extras_asked_for(lock);
  for (const PackageEntries::Item& item : entries.items) {
    const Record& record = *item.record;
    if (!record.outside || record.recipe || !item.files || !asked.contains(record.name)) continue;
    Record whole = record;
    whole.depends = catalog::wheel_dependencies(
        record.file, catalog::metadata_of_wheel(*item.files), lock.arch());
    for (const std::string& extra : asked[record.name]) {
      if (lacking_for(extra, whole, lock).empty()) continue;
      workspace.manifest_of(lock).apply_rules(whole);  // One of them may drop it.
      const std::string name = lacking_for(extra, whole, lock);
      if (name.empty()) continue;
      throw Error("`{}[{}]` needs `{}`, and the lock has none; a merge can cause that", record.name,
                  extra, name)
          .hint("run `envctl update {}`", record.name);
    }
  }
}

}  // namespace envctl::sync
