#include <set>

#include "base/hash.hpp"
#include "fetch/clients.hpp"
#include "fetch/fetch.hpp"
#include "model/marker.hpp"
#include "ops/curate.hpp"
#include "ops/measure.hpp"

namespace envctl::ops {
namespace {

// The newest glibc that an environment can count on, through its private copy.
constexpr int kNewestGlibcMinor = 39;

void save_wheel(Curator& curator, const Path& wheel, Record record) {
  record.file = wheel.filename().native();
  record.sha256 = sha256_file(wheel);
  record.size = fs::file_size(wheel);
  const store::Entry entry = curator.store().add_archive(record.sha256, wheel);
  const WheelMetadata metadata = with_context(wheel.native(), [&] {
    return WheelMetadata::parse(read_file(entry.root / store::dist_info_of(entry) / "METADATA"));
  });
  record.name = metadata.name;
  record.version = metadata.version;
  record.depends = wheel_dependencies(record.file, metadata);
  curator.save(std::move(record), entry);
}

void download_wheels(const std::vector<Requirement>& wanted, const Version& python,
                     const Path& folder) {
  Command pip = fetch::require_pip();
  pip.argv.insert(pip.argv.end(), {"download", "--quiet", "--no-deps", "--no-cache-dir",
                                   "--only-binary=:all:", "--dest", folder.native(),
                                   "--python-version", python.str(), "--implementation=cp"});
  // pip prefers the platforms that come first, and the oldest runs on the most hosts.
  pip.argv.emplace_back("--platform=manylinux2014_x86_64");
  for (int minor = 5; minor <= kNewestGlibcMinor; ++minor) {
    pip.argv.push_back(fmt::format("--platform=manylinux_2_{}_x86_64", minor));
  }
  for (const Requirement& each : wanted) pip.argv.push_back(each.name + each.versions.str());
  if (const Outcome outcome = run(pip); !outcome.ok()) {
    throw Error("pip found no wheels of {} for Python {}{}", fmt::join(to_strings(wanted), ", "),
                python.str(), quote_tail(fetch::redact(outcome.err), 2))
        .hint("check the names; a package that has only an sdist needs a recipe instead");
  }
}

const Record* known_wheel(const Manifest& manifest, const Requirement& wanted,
                          const Version& python) {
  const Record* best = nullptr;
  for (const Record& record : manifest.records) {
    if (record.source == Source::conda_forge || record.name != wanted.name) continue;
    const bool suits = std::ranges::all_of(record.depends, [&](const Dependency& each) {
      return each.requirement.name != "python" || each.requirement.versions.contains(python);
    });
    if (suits && record.satisfies(wanted) && (best == nullptr || record.version > best->version)) {
      best = &record;
    }
  }
  return best;
}

void fetch_wheels(Curator& curator, const std::vector<Requirement>& wanted, const Version& python) {
  if (wanted.empty()) return;
  const TempFolder downloads = curator.store().scratch();
  download_wheels(wanted, python, downloads.path());
  for (const std::string& file : list_folder(downloads.path())) {
    if (contains(curator.manifest().records, file, &Record::file)) continue;
    save_wheel(curator, downloads.path() / file, {.source = Source::pypi});
  }
}

// A dependency with a reason is a measured fact or a rule's, and names no wheel.
std::vector<Requirement> needs_of(const Record& record, Strings extras, const Version& python) {
  std::vector<Requirement> needs;
  extras.emplace_back();
  for (const auto& [requirement, reason] : record.depends) {
    const auto applies = [&, &marker = requirement.marker](const std::string& extra) {
      return marker_holds(marker, python, extra);
    };
    if (reason.empty() && requirement.name != "python" && std::ranges::any_of(extras, applies)) {
      needs.push_back(requirement);
    }
  }
  return needs;
}

}  // namespace

void curate_local_wheel(Curator& curator, const Path& wheel) {
  const Path location = fs::relative(fs::absolute(wheel), fs::absolute(curator.curation().folder));
  save_wheel(curator, wheel, {.source = Source::path, .location = location.native()});
}

void curate_from_pypi(Curator& curator, const std::vector<Requirement>& wanted,
                      const Version& python) {
  std::set<std::string> visited;
  std::vector<Requirement> wave = wanted;
  for (bool asked = true; !wave.empty(); asked = false) {
    // pip takes a name once in a call. What the user names is fetched in case there is a newer one.
    std::vector<Requirement> batch;
    for (const Requirement& each : wave) {
      const bool refresh = asked && !each.versions.str().starts_with("==");
      if (contains(batch, each.name, &Requirement::name)) {
        fetch_wheels(curator, std::exchange(batch, {}), python);
      }
      if (refresh || known_wheel(curator.manifest(), each, python) == nullptr)
        batch.push_back(each);
    }
    fetch_wheels(curator, batch, python);
    if (!curator.curation().with_dependencies) return;

    for (const Requirement& each : std::exchange(wave, {})) {
      const Record* record = known_wheel(curator.manifest(), each, python);
      if (record == nullptr || record->recipe) continue;
      for (Requirement& need : needs_of(*record, each.extras, python)) {
        if (visited.insert(need.str()).second) wave.push_back(std::move(need));
      }
    }
  }
}

}  // namespace envctl::ops
