#include "ops/extras.hpp"

#include "model/marker.hpp"

namespace envctl::ops {
namespace {

// A locked record has lost the dependencies of the extras that nobody asked for.
Strings extras_of(const Record& locked, const Manifest& manifest) {
  const auto whole = std::ranges::find_if(
      manifest.records, [&](const Record& each) { return same_identity(each, locked); });
  std::set<std::string> extras(locked.extras.begin(), locked.extras.end());
  for (const Dependency& each : (whole != manifest.records.end() ? *whole : locked).depends) {
    extras.merge(extras_in(each.requirement.marker));
  }
  return {extras.begin(), extras.end()};
}

}  // namespace

void require_known_extras(const Workspace& workspace, const Project& project,
                          const Manifest& manifest, const Lock& lock,
                          const std::optional<Lock>& old) {
  for (const Requirement& wanted : project.packages) {
    const Record* record = wanted.extras.empty() ? nullptr : lock.provider_of(wanted.name);
    if (record == nullptr || (old && contains(old->request, "package " + wanted.str()))) continue;
    const Strings known = extras_of(*record, manifest);
    for (const std::string& extra : wanted.extras) {
      if (contains(known, extra)) continue;
      const auto near = closest(extra, known);
      if (record->recipe && !record->outside) {
        workspace.reporter().warn(
            fmt::format("the recipe for {} has no extra `{}`, so that adds nothing; ask for any "
                        "further package by name",
                        record->label(), extra));
        continue;
      }
      throw Error("`{}` {} has no extra `{}`", wanted.name, record->version_as(wanted.name)->str(),
                  extra)
          .hint("{}", near            ? fmt::format("did you mean `{}`?", *near)
                      : known.empty() ? "it has none; leave the brackets out"
                                      : fmt::format("leave it out, or choose among: {}",
                                                    fmt::join(known, ", ")));
    }
  }
}

}  // namespace envctl::ops
