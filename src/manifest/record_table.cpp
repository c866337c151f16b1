#include "manifest/record_table.hpp"

#include <ranges>

#include "base/parallel.hpp"
#include "manifest/record_file.hpp"

namespace envctl {
namespace {

bool holds_conda_packages(const EmbeddedFile& file) {
  return contains(file.name, "packages/conda-forge/");
}

// Its package's key and all that its records provide. The file was written by a program, so its
// `provides` lists can be found without parsing the rest.
Strings names_in(const EmbeddedFile& file) {
  Strings names{
      fmt::format("{}{}", holds_conda_packages(file) ? kCondaPrefix : "", Path(file.name).stem())};
  constexpr std::string_view kKey = "provides = [";
  const std::string_view text = file.bytes();
  for (size_t at = text.find(kKey); at != std::string_view::npos; at = text.find(kKey, at + 1)) {
    const auto parts = split(split_once(text.substr(at), "]").first, '"');
    for (size_t i = 1; i < parts.size(); i += 2) {
      const std::string_view name = split_once(parts[i], " ").first;
      if (!contains(names, name)) names.emplace_back(name);
    }
  }
  return names;
}

std::vector<std::pair<Version, std::string_view>> tables_in(std::string_view text) {
  constexpr std::string_view kHeader = "\n[[package]]";
  std::vector<std::pair<Version, std::string_view>> tables;
  for (size_t at = text.find(kHeader); at != std::string_view::npos;) {
    const size_t next = text.find(kHeader, at + 1);
    const std::string_view table = text.substr(at, next - at);
    tables.emplace_back(
        Version::parse(split_once(split_once(table, "\nversion = \"").second, "\"").first), table);
    at = next;
  }
  return tables;
}

void apply_all(std::span<const Rule> rules, Record& record) {
  for (const Rule& rule : rules) rule.apply(record);
}

}  // namespace

std::span<const Record* const> RecordTable::offering(std::string_view name,
                                                     std::span<const Rule> rules,
                                                     const RecordFilter& filter) {
  take_added(rules);
  if (unread_by_name_.empty()) index_unread(rules);
  for (auto [each, end] = unread_by_name_.equal_range(name); each != end; ++each) {
    for (Record& record : read(unread_[each->second], rules, filter)) insert(std::move(record));
  }
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : std::span<const Record* const>();
}

std::vector<const Record*> RecordTable::all(bool with_conda, std::span<const Rule> rules) {
  take_added(rules);
  std::vector<std::vector<Record>> files(unread_.size());
  parallel_for(files.size(), [&](size_t i) {
    if (with_conda || !holds_conda_packages(*unread_[i].file))
      files[i] = read(unread_[i], rules, {});
  });
  for (Record& record : files | std::views::join) insert(std::move(record));
  std::vector<const Record*> found;
  for (const Record& record : records_) {
    if (with_conda || record.source() != Source::conda_forge) found.push_back(&record);
  }
  return found;
}

void RecordTable::take_added(std::span<const Rule> rules) {
  for (auto each = added_.begin(); each != added_.end(); ++each) {
    const auto replaces_it = [&](const Record& later) { return same_identity(later, *each); };
    if (std::any_of(each + 1, added_.end(), replaces_it)) continue;
    apply_all(rules, *each);
    insert(std::move(*each));
  }
  added_.clear();
}

void RecordTable::index_unread(std::span<const Rule> rules) {
  for (size_t i = 0; i < unread_.size(); ++i) {
    Strings& names = unread_[i].names = names_in(*unread_[i].file);
    for (const Rule& rule : rules)
      std::ranges::move(rule.may_provide(names), std::back_inserter(names));
    for (const std::string& name : names) unread_by_name_.emplace(name, i);
  }
}

std::vector<Record> RecordTable::read(UnreadFile& unread, std::span<const Rule> rules,
                                      const RecordFilter& filter) const {
  std::vector<Record> records;
  if (!unread.tables) unread.tables = tables_in(unread.file->bytes());
  std::erase_if(*unread.tables, [&](const auto& each) {
    if (filter && !filter(unread.names, each.first)) return false;
    const Toml file = Toml::parse(each.second, fmt::format("manifests/{}", unread.file->name));
    const Toml& table = file.at("package").items().front();
    Record measured = read_record(table);
    if (!measured.suits(arch_)) return true;
    apply_all(rules, measured);
    std::ranges::move(with_other_wheels(std::move(measured), table), std::back_inserter(records));
    return true;
  });
  return records;
}

// Those that were added come first, and so win over the built-in files.
void RecordTable::insert(Record record) {
  std::vector<const Record*>& namesakes = by_name_[record.key()];
  if (std::ranges::any_of(namesakes,
                          [&](const Record* each) { return same_identity(*each, record); }))
    return;
  const Record& kept = records_.emplace_back(std::move(record));
  namesakes.push_back(&kept);
  for (const Capability& each : kept.provides) {
    if (each.name != kept.key()) by_name_[each.name].push_back(&kept);
  }
  for (const std::string& name : kept.replaces) by_name_[name].push_back(&kept);
}

}  // namespace envctl
