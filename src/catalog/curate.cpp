#include "catalog/curate.hpp"

#include <array>
#include <set>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "catalog/measure.hpp"
#include "clients/conda_solve.hpp"
#include "clients/uv.hpp"
#include "manifest/record_file.hpp"
#include "solve/solve.hpp"
#include "spec/marker.hpp"
#include "store/acquire.hpp"
#include "store/maintenance.hpp"

namespace envctl::catalog {
namespace {

// The newest glibc that an environment can count on, through its private copy.
constexpr std::string_view kNewestGlibc = "2.39";

// With no rules applied.
std::vector<Record> records_in(const Toml& file) {
  std::vector<Record> records;
  for (const Toml& table : file.items("package")) {
    std::ranges::move(with_other_wheels(read_record(table), table), std::back_inserter(records));
  }
  return records;
}

Path file_for(const Path& folder, const Record& record, int number = 1) {
  return folder / records_folder(record.arch) / std::string(source_name(record.source())) /
         fmt::format("{}{}.toml", record.name, number == 1 ? "" : fmt::format(".{}", number));
}

// A file that someone has edited would lose its rules and comments, so the record goes beside it.
void write_into(const Path& folder, const Record& record) {
  for (int number = 1;; ++number) {
    const Path path = file_for(folder, record, number);
    std::vector<Record> records;
    if (is_file(path)) {
      records = records_in(Toml::read(path));
      if (format_record_file(records) != read_text(path)) continue;
    }
    std::erase_if(records, [&](const Record& old) { return same_identity(old, record); });
    records.push_back(record);
    make_folders(path.parent_path());
    return replace_file(path, format_record_file(std::move(records)));
  }
}

std::vector<Path> wheels_in(const Path& folder) {
  std::vector<Path> wheels;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".whl")) wheels.push_back(folder / name);
  }
  if (wheels.empty()) {
    throw Error("the directory `{}` holds no wheel", folder)
        .hint("`pip wheel -w DIR …` makes them");
  }
  return wheels;
}

Manifest open_manifest(const Path& folder, Arch arch) {
  make_folders(folder);
  return Manifest::load(arch, std::array{folder});
}

const Record* known_wheel(const Manifest& manifest, const Requirement& wanted,
                          const Version& python) {
  const Record* best = nullptr;
  for (const Record* record : manifest.offering(wanted.name)) {
    if (record->source() == Source::conda_forge || record->name != wanted.name) continue;
    if (solve::fits_python(*record, python) && record->satisfies(wanted) &&
        (best == nullptr || record->version > best->version)) {
      best = record;
    }
  }
  return best;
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

class Curator {
 public:
  Curator(const Curation& curation, Reporter& reporter)
      : curation_(curation),
        reporter_(reporter),
        manifest_(open_manifest(curation.folder, curation.arch)),
        scratch_(store::Store::open(reporter).scratch()),
        store_(scratch_.path()) {}

  void add_local_wheel(const Path& wheel) {
    const Path location = fs::relative(fs::absolute(wheel), fs::absolute(curation_.folder));
    const Record record{.origin = LocalPath{location.native()},
                        .arch = curation_.arch,
                        .file = wheel.filename().native(),
                        .sha256 = sha256_file(wheel),
                        .size = fs::file_size(wheel)};
    save_wheel(record, store_.add_archive(record.sha256, wheel));
  }

  void add_from_conda(const std::vector<Requirement>& wanted) {
    const TempFolder scratch = store_.scratch();
    std::vector<Record> records =
        clients::solve_on_conda(wanted, {.arch = curation_.arch}, scratch.path()).value();
    std::erase_if(records, [&](const Record& each) {
      const bool is_wanted =
          curation_.with_dependencies || contains(wanted, each.key(), &Requirement::name);
      return !is_wanted || manifest_.find(each) != nullptr;
    });
    const auto entries = store::acquire(store_, records, {}, reporter_);
    for (size_t i = 0; i < records.size(); ++i) measure_and_save(std::move(records[i]), entries[i]);
  }

  void add_from_pypi(const std::vector<Requirement>& wanted, const Version& python) {
    std::set<std::string> visited;
    std::vector<Requirement> wave = wanted;
    for (bool asked = true; !wave.empty(); asked = false) {
      // An answer has one release of a name. What the user names is fetched in case there is a
      // newer one.
      std::vector<Requirement> batch;
      for (const Requirement& each : wave) {
        const bool refresh = asked && !each.versions.str().starts_with("==");
        if (contains(batch, each.name, &Requirement::name)) {
          fetch_wheels(std::exchange(batch, {}), python);
        }
        if (refresh || known_wheel(manifest_, each, python) == nullptr) batch.push_back(each);
      }
      fetch_wheels(batch, python);
      if (!curation_.with_dependencies) return;

      for (const Requirement& each : std::exchange(wave, {})) {
        const Record* record = known_wheel(manifest_, each, python);
        if (record == nullptr || record->recipe) continue;
        for (Requirement& need : needs_of(*record, each.extras, python)) {
          if (visited.insert(need.str()).second) wave.push_back(std::move(need));
        }
      }
    }
  }

  std::vector<Record> saved() && { return std::move(saved_); }

 private:
  void fetch_wheels(std::vector<Requirement> wanted, const Version& python) {
    for (Requirement& each : wanted) each = {.name = each.name, .versions = each.versions};
    const TempFolder scratch = store_.scratch();
    clients::Uv uv(store_.cache_folder("uv"), scratch.path());
    const IndexQuery job{.python = Version::parse(python.leading(2) + ".99"),
                         .arch = curation_.arch,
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
      if (manifest_.find(record) != nullptr || save_as_measured(record)) continue;
      const store::Entry entry = store::acquire(store_, {&record, 1}, {}, reporter_).front();
      save_wheel(std::move(record), entry);
    }
  }

  void save_wheel(Record record, const store::Entry& entry) {
    const WheelMetadata metadata =
        with_context(record.file, [&] { return metadata_of_wheel(entry); });
    record.name = metadata.name;
    record.version = metadata.version;
    record.depends = wheel_dependencies(record.file, metadata, record.arch);
    measure_and_save(std::move(record), entry);
  }

  void measure_and_save(Record record, const store::Entry& entry) {
    measure_entry(record, manifest_, entry);
    store::evict(store_, entry.key);
    reporter_.note(fmt::format("Measured {}", record.file));
    save(std::move(record));
  }

  /// Saves another wheel of a release that is measured. False if there is no such release.
  bool save_as_measured(const Record& wheel) {
    const Path path = file_for(curation_.folder, wheel);
    for (const Record& measured :
         is_file(path) ? records_in(Toml::read(path)) : std::vector<Record>()) {
      if (!differ_only_in_python(measured.file, wheel.file)) continue;
      reporter_.note(fmt::format("Listed {}", wheel.file));
      save(for_other_wheel(measured, wheel.file, wheel.sha256, wheel.size));
      return true;
    }
    return false;
  }

  void save(Record record) {
    write_into(curation_.folder, record);
    manifest_.add(record);
    saved_.push_back(std::move(record));
  }

  const Curation& curation_;
  Reporter& reporter_;
  Manifest manifest_;
  TempFolder scratch_;
  /// A store of its own, since a measured package is not wanted again.
  store::Store store_;
  std::vector<Record> saved_;
};

}  // namespace

std::vector<Record> curate(const Curation& curation, Reporter& reporter) {
  std::vector<Path> wheels;
  std::vector<Requirement> from_pypi;
  std::vector<Requirement> from_conda;
  for (const std::string& subject : curation.subjects) {
    if (is_folder(subject)) {
      std::ranges::copy(wheels_in(subject), std::back_inserter(wheels));
    } else if (subject.ends_with(".whl") || subject.starts_with('.') || subject.starts_with('/')) {
      wheels.emplace_back(subject);
    } else {
      const Requirement wanted = Requirement::parse(subject);
      (wanted.is_conda() ? from_conda : from_pypi).push_back(wanted);
    }
  }

  Curator curator(curation, reporter);
  for (const Path& wheel : wheels) curator.add_local_wheel(wheel);
  if (!from_conda.empty()) curator.add_from_conda(from_conda);
  for (const Version& python : curation.pythons) curator.add_from_pypi(from_pypi, python);
  return std::move(curator).saved();
}

}  // namespace envctl::catalog
