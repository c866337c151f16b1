#include "providers/base.hpp"

#include <set>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "catalog/measure.hpp"
#include "host/distributions.hpp"
#include "spec/marker.hpp"

namespace envctl::providers {
namespace {

struct Installed {
  Record record;
  host::Distribution distribution;
};

// Only the first of each name can be imported.
std::vector<Installed> installed_in(const host::Python& python) {
  std::vector<Installed> installed{
      {{.name = "python", .version = python.version, .origin = OnHost()}}};
  std::set<std::string> names{"python"};
  for (const Path& site : python.sites) {
    for (host::Distribution& each : host::read_distributions(site)) {
      const auto version = Version::try_parse(each.version);
      if (!version || !names.insert(each.name).second) continue;
      installed.push_back({{.name = each.name, .version = *version, .origin = OnHost()}, each});
    }
  }
  return installed;
}

// Two builds of one version differ in their RECORD, and what was compiled for one may not load in
// the other.
std::string build_digest(const host::Distribution& distribution) {
  const auto listing = read_file_if_exists(distribution.metadata / "RECORD");
  return listing ? sha256(*listing) : "";
}

void measure_installed(Installed& installed) {
  auto& [record, distribution] = installed;
  const Path site = distribution.metadata.parent_path();
  Strings libraries = distribution.read_files();
  std::erase_if(libraries, [&](const std::string& name) {
    return !glob_match("**.so*", name) || !is_file(site / name);
  });
  record.arch = kHostArch;
  catalog::measure_binaries(record, site, libraries);
  record.sha256 = build_digest(distribution);
  // Its needs are met already, perhaps by system libraries; they only limit what is added.
  record.constrains = std::exchange(record.depends, {});
  record.sonames.clear();
}

std::vector<Requirement> requirements_of(const host::Distribution& distribution) {
  std::vector<Requirement> requirements;
  for (const std::string& text : distribution.requirements) {
    try {
      requirements.push_back(Requirement::parse(text));
    } catch (const Error&) {
      continue;  // The base is not ours to find fault with.
    }
  }
  return requirements;
}

// Its plain needs are met already, but those of an extra may not be.
void add_extras(Record& record, const host::Distribution& distribution) {
  for (Requirement& wanted : requirements_of(distribution)) {
    if (!extras_in(wanted.marker).empty()) record.depends.push_back({std::move(wanted), ""});
  }
}

// A package of the environment hides the base's, also from the stack. Only lower limits count, and
// only those that the base meets: sites often put later releases beside their torch.
void add_lower_limits(Installed& installed, const std::vector<Installed>& base) {
  for (const Requirement& wanted : requirements_of(installed.distribution)) {
    const Requirement limit{.name = wanted.name, .versions = wanted.versions.or_later()};
    if (limit.versions.empty() || !marker_holds(wanted.marker, {base[0].record.version, kHostArch}))
      continue;
    if (std::ranges::any_of(base, [&](const auto& each) { return each.record.satisfies(limit); }))
      installed.record.constrains.push_back({limit, "an older one would hide the base's"});
  }
}

}  // namespace

std::vector<Record> base_records(const host::Python& python, const Manifest& manifest) {
  std::vector<Record> records;
  std::set<std::string> capabilities;
  const std::vector<Installed> base = installed_in(python);
  for (Installed installed : base) {
    Record& record = installed.record;
    const Path& metadata = installed.distribution.metadata;
    if (!metadata.empty() && manifest.guards(record)) {
      measure_installed(installed);
      add_lower_limits(installed, base);
    }
    manifest.apply_rules(record);
    // An installation may hold two CUDA runtimes; torch's own word decides which counts.
    record.depends.clear();
    catalog::read_statements(record, manifest, metadata.parent_path());
    add_extras(record, installed.distribution);
    std::erase_if(record.provides,
                  [&](const Capability& each) { return !capabilities.insert(each.name).second; });
    record.notice.clear();
    records.push_back(std::move(record));
  }
  return records;
}

std::string base_drift(const Lock& lock) {
  if (lock.base.empty()) return "";
  if (!is_file(lock.base)) return fmt::format("`{}` is gone", lock.base);
  const std::vector<Installed> installed = installed_in(host::probe_base(lock.base));
  for (const Record& locked : lock.packages) {
    if (locked.source() != Source::base) continue;
    // Compilers are known by their place.
    if (!locked.location().empty()) {
      if (!fs::exists(locked.location())) return fmt::format("`{}` is gone", locked.location());
      continue;
    }
    const auto now = std::ranges::find(installed, locked.name,
                                       [](const Installed& each) { return each.record.name; });
    if (now == installed.end()) return fmt::format("{} is gone", locked.name);
    if (now->record.version != locked.version) {
      return fmt::format("{} is now {}", locked.name, now->record.version.str());
    }
    if (!locked.sha256.empty() && locked.sha256 != build_digest(now->distribution)) {
      return fmt::format("{} is another build", locked.label());
    }
  }
  return "";
}

}  // namespace envctl::providers
