#include <set>

#include "base/hash.hpp"
#include "catalog/curate.hpp"
#include "catalog/measure.hpp"
#include "clients/uv.hpp"
#include "solve/solve.hpp"
#include "spec/marker.hpp"
#include "store/acquire.hpp"

namespace envctl::catalog {
namespace {

// The newest glibc that an environment can count on, through its private copy.
constexpr std::string_view kNewestGlibc = "2.39";

void save_wheel(Curator& curator, Record record, const store::Entry& entry) {
  const WheelMetadata metadata =
      with_context(record.file, [&] { return metadata_of_wheel(entry); });
  record.name = metadata.name;
  record.version = metadata.version;
  record.depends = wheel_dependencies(record.file, metadata, record.arch);
  curator.measure_and_save(std::move(record), entry);
}

const Record* known_wheel(const Manifest& manifest, const Requirement& wanted,
                          const Version& python) {
  const Record* best = nullptr;
  for (const Record* each : manifest.offering(wanted.name)) {
    const Record& record = *each;
    if (record.source() == Source::conda_forge || record.name != wanted.name) continue;
    if (solve::fits_python(record, python) && record.satisfies(wanted) &&
        (best == nullptr || record.version > best->version)) {
      best = &record;
    }
  }
  return best;
}

void fetch_wheels(Curator& curator, std::vector<Requirement> wanted, const Version& python) {
  for (Requirement& each : wanted) each = {.name = each.name, .versions = each.versions};
  const TempFolder scratch = curator.store().scratch();
  clients::Uv uv(curator.store().cache_folder("uv"), scratch.path());
  const IndexQuery job{.python = Version::parse(python.leading(2) + ".99"),
                       .arch = curator.curation().arch,
                       .glibc = Version::parse(kNewestGlibc),
                       .requirements = std::move(wanted),
                       .wheels_only = {":all:"},
                       .with_dependencies = false};
  for (const clients::IndexRelease& release : uv.resolve(job).value()) {
    const clients::IndexFile& file = release.files.front();
    Record record{.name = release.name,
                  .version = release.version,
                  .arch = job.arch,
                  .file = file.name,
                  .sha256 = file.sha256,
                  .size = file.size};
    if (!file.path.empty()) {
      record.sha256 = sha256_file(file.path);
      record.size = fs::file_size(file.path);
    }
    if (curator.manifest().find(record) != nullptr || curator.save_as_measured(record)) continue;
    const store::Entry entry =
        store::acquire(curator.store(), {&record, 1}, {}, curator.reporter()).front();
    save_wheel(curator, std::move(record), entry);
  }
}

// A dependency with a reason is a measured fact or a rule's, and names no wheel.
std::vector<Requirement> needs_of(const Record& record, Strings extras, const Version& python) {
  std::vector<Requirement> needs;
  extras.emplace_back();
  for (const auto& [requirement, reason, scope] : record.depends) {
    const auto applies = [&, &marker = requirement.marker](const std::string& extra) {
      return marker_holds(marker, {python, record.arch}, extra);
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
  const Record record{.origin = LocalPath{location.native()},
                      .arch = curator.curation().arch,
                      .file = wheel.filename().native(),
                      .sha256 = sha256_file(wheel),
                      .size = fs::file_size(wheel)};
  save_wheel(curator, record, curator.store().add_archive(record.sha256, wheel));
}

void curate_from_pypi(Curator& curator, const std::vector<Requirement>& wanted,
                      const Version& python) {
  std::set<std::string> visited;
  std::vector<Requirement> wave = wanted;
  for (bool asked = true; !wave.empty(); asked = false) {
    // An answer has one release of a name. What the user names is fetched in case there is a newer
    // one.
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

}  // namespace envctl::catalog
