#include "ops/curate.hpp"

#include <array>

#include "ops/measure.hpp"
#include "store/maintenance.hpp"

namespace envctl::ops {
namespace {

std::string format_records(const std::vector<Record>& records) {
  TomlWriter out;
  out.comment("Written by `envctl manifest add`.").number("format", kManifestFormat);
  for (const Record& each : records) write_record(out, each);
  return out.str();
}

// A file that someone has edited would lose its rules and comments, so the record goes beside it.
void write_into(const Path& folder, const Record& record) {
  const Path stem = folder / "packages" / std::string(source_name(record.source)) / record.name;
  for (int number = 1;; ++number) {
    const Path path = fmt::format("{}{}.toml", stem, number == 1 ? "" : fmt::format(".{}", number));
    Manifest file;
    if (is_file(path)) {
      file.add(Toml::read(path));
      if (format_records(file.records) != read_text(path)) continue;
    }
    std::erase_if(file.records, [&](const Record& old) { return same_identity(old, record); });
    file.records.push_back(record);
    std::ranges::sort(file.records, {},
                      [](const Record& r) { return std::tie(r.version, r.file); });
    make_folders(path.parent_path());
    return replace_file(path, format_records(file.records));
  }
}

std::vector<Path> wheels_in(const Path& folder) {
  std::vector<Path> wheels;
  for (const std::string& name : list_folder(folder)) {
    if (name.ends_with(".whl")) wheels.push_back(folder / name);
  }
  if (wheels.empty()) {
    throw Error("the folder `{}` holds no wheel", folder).hint("`pip wheel -w DIR …` makes them");
  }
  return wheels;
}

Manifest open_manifest(const Path& folder) {
  make_folders(folder);
  return Manifest::load(std::array{folder});
}

}  // namespace

Curator::Curator(const Curation& curation, Reporter& reporter)
    : curation_(curation),
      reporter_(reporter),
      manifest_(open_manifest(curation.folder)),
      scratch_(store::Store::open(reporter).scratch()),
      store_(scratch_.path()) {}

void Curator::save(Record record, const store::Entry& entry) {
  measure_entry(record, manifest_, entry);
  store::evict(store_, entry.key);
  write_into(curation_.folder, record);
  reporter_.note(fmt::format("Measured {}", record.file));
  manifest_.records.push_back(record);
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

}  // namespace envctl::ops
