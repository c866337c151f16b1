#include "resolve/fake_providers.hpp"

#include "base/hash.hpp"
#include "solve/solve.hpp"
#include "spec/marker.hpp"

namespace envctl::testing {
namespace {

using Chosen = std::map<std::string, const Record*>;

// Candidates are best first. Markers are judged with no extra, or with those that a need names.
bool choose(std::vector<Requirement> open, Chosen& chosen, const std::vector<Record>& candidates,
            const std::function<bool(Requirement&)>& adjust, const Version& python) {
  if (open.empty()) return true;
  Requirement wanted = open.front();
  open.erase(open.begin());
  if (!adjust(wanted)) return choose(open, chosen, candidates, adjust, python);
  const auto already = chosen.find(wanted.name);
  for (const Record& each : candidates) {
    if (each.key() != wanted.name || !each.satisfies(wanted)) continue;
    if (already != chosen.end() && already->second != &each) continue;
    std::vector<Requirement> next = open;
    for (const Dependency& need : each.depends) {
      const auto holds = [&](const std::string& extra) {
        return marker_holds(need.requirement.marker, {python}, extra);
      };
      if (holds("") ? already == chosen.end() : std::ranges::any_of(wanted.extras, holds))
        next.push_back(need.requirement);
    }
    Chosen trial = chosen;
    trial[wanted.name] = &each;
    if (!choose(next, trial, candidates, adjust, python)) continue;
    chosen = trial;
    return true;
  }
  return false;
}

Conflict no_answer(const std::vector<Requirement>& wanted) {
  return {
      Error("the index has no answer for {}", fmt::join(to_strings(wanted), ", ")).about("python")};
}

}  // namespace

Record fake_record(const Toml& entry, Source source, const std::string& python) {
  const auto words = split_words(entry.key());
  Record record{.name = std::string(words[0]),
                .version = Version::parse(words[1]),
                .origin = source == Source::conda_forge ? Origin(CondaFile()) : PypiFile()};
  const auto platform = record.version.local().empty() ? "manylinux1_x86_64" : "linux_x86_64";
  const std::string tag =
      python.empty() ? "py3-none-any"
                     : fmt::format("cp{0}-cp{0}-{1}", replace_all(python, ".", ""), platform);
  if (source == Source::conda_forge) {
    record.build = words.size() > 2 ? words[2] : "0";
    record.file = fmt::format("{}-{}-{}.conda", record.name, words[1], record.build);
  } else {
    record.file = fmt::format("{}-{}-{}.whl", replace_all(record.name, "-", "_"), words[1], tag);
  }
  record.sha256 = sha256(record.file);
  if (!python.empty())
    record.depends.push_back({Requirement::parse(fmt::format("python=={}.*", python))});
  for (Dependency& each : read_dependencies(entry, "needs"))
    record.depends.push_back(std::move(each));
  record.constrains = read_dependencies(entry, "constrains");
  return record;
}

const Toml& FakeProviders::entry_of(const Record& record) const {
  const Toml& table = world_.at(record.source() == Source::conda_forge ? "conda" : "pypi");
  return *std::ranges::find_if(table.members(), [&](const Toml& each) {
    return each.key() == record.label() || each.key() == record.label() + " " + record.build;
  });
}

Answer<resolve::IndexAnswer> FakeProviders::resolve_on_indexes(const IndexQuery& query) {
  ++questions;
  std::vector<Record> candidates;
  const std::string last_day = query.exclude_newer.empty() ? today : query.exclude_newer;
  for (const auto& [name, version, requirements, is_from_pypi] : query.known) {
    if (is_from_pypi && !query.exclude_newer.empty()) continue;
    Record& record = candidates.emplace_back(Record{.name = name, .version = version});
    for (const Requirement& each : requirements) record.depends.push_back({each});
  }
  const std::string python = query.python.leading(2);
  for (const Toml& entry : world_.at("pypi").members()) {
    const Strings pythons = entry.strings("wheels");
    const bool is_native = entry.find("wheels") != nullptr;
    Record record = fake_record(entry, Source::pypi, is_native ? python : "");
    record.outside = true;
    if (is_native && !contains(pythons, python)) {
      if (entry.find("builds-with") == nullptr || contains(query.wheels_only, record.name))
        continue;
      record.file = fmt::format("{}-{}.tar.gz", record.name, record.version.str());
      record.recipe.emplace();
    }
    const bool is_known = contains(candidates, record.label(), &Record::label);
    if (!is_known && (last_day.empty() || entry.text("day") <= last_day))
      candidates.push_back(std::move(record));
  }
  std::erase_if(candidates, [&](const Record& each) {
    return std::ranges::any_of(query.constraints, [&](const Requirement& limit) {
      return limit.name == each.name && !each.satisfies(limit);
    });
  });
  std::ranges::sort(candidates, std::greater(), [&](const Record& each) {
    return std::pair(contains(query.preferred, each.label(), &Capability::str), each.version);
  });

  const auto adjust = [&](Requirement& wanted) {
    const auto other = std::ranges::find(query.overrides, wanted.name, &Requirement::name);
    if (other != query.overrides.end()) wanted.versions = other->versions;
    return wanted.name != "python" && !contains(query.excluded, wanted.name);
  };
  Chosen chosen;
  if (!choose(query.requirements, chosen, candidates, adjust, query.python))
    return no_answer(query.requirements);
  resolve::IndexAnswer answer;
  for (const auto& [name, record] : chosen) {
    const auto is_it = [&](const KnownRelease& each) {
      return each.name == name && each.version == record->version;
    };
    if (std::ranges::any_of(query.known, is_it)) {
      answer.known.push_back({name, record->version});
    } else {
      answer.found.push_back(*record);
    }
  }
  return answer;
}

std::map<std::string, std::set<std::string>> FakeProviders::pythons_with_wheels(
    const std::vector<Capability>& releases, const IndexQuery& /*query*/) {
  std::map<std::string, std::set<std::string>> found;
  for (const auto& [name, version] : releases) {
    for (const std::string& python : entry_of({.name = name, .version = version}).strings("wheels"))
      found[name].insert(python);
  }
  return found;
}

Answer<std::vector<Record>> FakeProviders::resolve_on_conda(const resolve::CondaQuery& query) {
  ++questions;
  std::vector<Record> candidates;
  for (const Toml* table : {&world_.at("conda"), &world_.at("manifest-conda")}) {
    for (const Toml& entry : table->members())
      candidates.push_back(fake_record(entry, Source::conda_forge));
  }
  std::ranges::sort(candidates, std::greater(), &Record::version);
  Chosen chosen;
  if (!choose(
          query.requirements, chosen, candidates, [](const Requirement&) { return true; },
          Version()))
    return no_answer(query.requirements);
  std::vector<Record> records;
  for (const auto& [name, record] : chosen) records.push_back(*record);
  return records;
}

void FakeProviders::measure(std::vector<Record>& records) {
  for (Record& record : records) {
    fetched.push_back(record.label());
    const Toml& entry = entry_of(record);
    record.provides = entry.list<Capability>("provides");
    for (Dependency& each : read_dependencies(entry, "measured"))
      record.depends.push_back(std::move(each));
  }
}

Record FakeProviders::direct_reference(const Requirement& wanted, bool editable) {
  Record record = fake_record(world_.at("local").at(wanted.name + " 1"), Source::path);
  record.origin = LocalPath{wanted.url, editable};
  record.outside = true;
  return record;
}

bool FakeProviders::infer_recipe(Record& source, resolve::Inference& state, const Lock& /*lock*/) {
  if (!std::exchange(state.is_unread, false)) return false;
  source.recipe->requirements = entry_of(source).strings("builds-with");
  return true;
}

}  // namespace envctl::testing
