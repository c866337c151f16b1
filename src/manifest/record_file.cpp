#include "manifest/record_file.hpp"

#include "base/hash.hpp"
#include "spec/wheel.hpp"

namespace envctl {
namespace {

std::string table_text(const Record& record) {
  TomlWriter out;
  write_record(out, record);
  return out.str();
}

bool shares_table(const Record& first, const Record& other) {
  return first.source() == Source::pypi && differ_only_in_python(first.file, other.file) &&
         table_text(for_other_wheel(first, other.file, other.sha256, other.size)) ==
             table_text(other);
}

}  // namespace

Record for_other_wheel(Record measured, std::string file, std::string sha256, uint64_t size) {
  const Specifier pythons = Specifier::parse(WheelName::parse(file).python_range());
  for (Dependency& each : measured.depends) {
    if (each.requirement.name == "python" && each.reason.empty())
      each.requirement.versions = pythons;
  }
  measured.file = std::move(file);
  measured.sha256 = std::move(sha256);
  measured.size = size;
  return measured;
}

bool differ_only_in_python(std::string_view file, std::string_view other) {
  if (!file.ends_with(".whl") || !other.ends_with(".whl")) return false;
  const WheelName one = WheelName::parse(file), two = WheelName::parse(other);
  return one.name == two.name && one.version == two.version && one.platforms == two.platforms &&
         one.python_range().starts_with("==") && two.python_range().starts_with("==");
}

std::vector<Record> with_other_wheels(Record record, const Toml& table) {
  std::vector<Record> records;
  for (const Toml& wheel : table.items("wheels")) {
    wheel.allow_only({"file", "sha256", "size"});
    const std::string& file = wheel.at("file").text();
    const std::string sha256 = lower(wheel.at("sha256").text());
    const bool fits =
        with_context(wheel.place(), [&] { return differ_only_in_python(record.file, file); });
    if (!fits || contains(file, "/") || !is_sha256(sha256)) {
      throw wheel
          .error(fmt::format("`{}` needs a `sha256`, and must be `{}` for another Python", file,
                             record.file))
          .hint("let `envctl manifest add` write the record");
    }
    records.push_back(for_other_wheel(record, file, sha256, wheel.number("size")));
  }
  records.insert(records.begin(), std::move(record));
  return records;
}

std::string format_record_file(std::vector<Record> records) {
  std::ranges::sort(records, {},
                    [](const Record& each) { return std::tie(each.version, each.file); });
  std::vector<std::pair<const Record*, Strings>> tables;
  for (const Record& record : records) {
    const auto table = std::ranges::find_if(
        tables, [&](const auto& each) { return shares_table(*each.first, record); });
    if (table == tables.end()) {
      tables.emplace_back(&record, Strings());
    } else {
      table->second.push_back(fmt::format("{{ file = {}, sha256 = {}, size = {} }}",
                                          toml_string(record.file), toml_string(record.sha256),
                                          record.size));
    }
  }
  TomlWriter out;
  out.comment("Written by `envctl manifest add`.").number("format", kManifestFormat);
  for (const auto& [record, wheels] : tables) write_record(out, *record, wheels);
  return out.str();
}

}  // namespace envctl
