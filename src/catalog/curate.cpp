#include "catalog/curate.hpp"

#include <array>

#include "catalog/measure.hpp"
#include "manifest/record_file.hpp"
#include "store/maintenance.hpp"

namespace envctl::catalog {
namespace {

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

}  // namespace

Curator::Curator(const Curation& curation, Reporter& reporter)
    : curation_(curation),
      reporter_(reporter),
      manifest_(open_manifest(curation.folder, curation.arch)),
      scratch_(store::Store::open(reporter).scratch()),
      store_(scratch_.path()) {}

void Curator::measure_and_save(Record record, const store::Entry& entry) {
  measure_entry(record, manifest_, entry);
  store::evict(store_, entry.key);
  reporter_.note(fmt::format("Measured {}", record.file));
  save(std::move(record));
}

bool Curator::save_as_measured(const Record& wheel) {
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

void Curator::save(Record record) {
  write_into(curation_.folder, record);
  manifest_.add(record);
  saved_.push_back(std::move(record));
}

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
  for (const Path& wheel : wheels) curate_local_wheel(curator, wheel);
  if (!from_conda.empty()) curate_from_conda(curator, from_conda);
  for (const Version& python : curation.pythons) curate_from_pypi(curator, from_pypi, python);
  return std::move(curator).saved();
}

}  // namespace envctl::catalog
