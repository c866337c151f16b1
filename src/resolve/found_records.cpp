#include "resolve/found_records.hpp"

#include "resolve/conda_query.hpp"
#include "resolve/releases.hpp"
#include "solve/platform.hpp"

namespace envctl::resolve {

// A direct reference's version may change once its source is read.
std::string FoundRecords::key_of(const Record& record) {
  return is_direct_reference(record) ? record.name : record.file + " " + record.sha256;
}

const Record& FoundRecords::add(Found found) {
  Found taken = std::move(found);
  const std::string key = key_of(taken.record);
  return found_.try_emplace(key, std::move(taken)).first->second.record;
}

const Record& FoundRecords::add_release(Record release) {
  if (auto measured = borrow_measurements(release, manifest_)) return add({*std::move(measured)});
  Found found{release};
  if (release.recipe && !adopt_recipe(found.record, manifest_)) found.inference = Inference();
  if (release.is_wheel() && glob_match_any(manifest_.names.measured, release.name))
    found.unmeasured = std::move(release);
  manifest_.apply_rules(found.record);
  return add(std::move(found));
}

const Record& FoundRecords::add_conda(Record package) {
  package.outside = true;
  Found found{package};
  // Only its files say which Python distributions it holds, and they are read once it is chosen.
  // torch must be known sooner, or nothing would choose it.
  for (const std::string& name : manifest_.names.held) {
    if (as_conda({.name = name}, manifest_.names).name == package.key() &&
        package.version_as(name) == nullptr)
      found.record.provides.push_back({name, package.version});
  }
  if (package.needs(solve::kCondaPython)) found.unmeasured = std::move(package);
  manifest_.apply_rules(found.record);
  return add(std::move(found));
}

const Record& FoundRecords::add_direct(Record reference) {
  Found found{std::move(reference)};
  if (found.record.recipe) {
    found.inference = Inference();
  } else {
    manifest_.apply_rules(found.record);
  }
  return add(std::move(found));
}

const Record& FoundRecords::latest(const Record& record) const {
  const auto found = record.outside ? found_.find(key_of(record)) : found_.end();
  return found != found_.end() ? found->second.record : record;
}

std::vector<Record> FoundRecords::direct_references() const {
  std::vector<Record> records;
  for (const auto& [key, found] : found_) {
    if (is_direct_reference(found.record)) records.push_back(found.record);
  }
  return records;
}

bool FoundRecords::measure(const Lock& lock) {
  std::vector<Record> records;
  for (const Record& locked : lock.packages) {
    const auto found = found_.find(key_of(locked));
    if (found != found_.end() && found->second.unmeasured)
      records.push_back(*found->second.unmeasured);
  }
  if (records.empty()) return false;
  providers_.measure(records);
  for (Record& record : records) {
    manifest_.apply_rules(record);
    Found& found = found_.at(key_of(record));
    found = {std::move(record)};
  }
  return true;
}

bool FoundRecords::complete(const Lock& lock) {
  if (measure(lock)) return true;
  bool changed = false;
  for (const Record& locked : lock.packages) {
    const auto found = locked.outside ? found_.find(key_of(locked)) : found_.end();
    if (found == found_.end()) continue;
    auto& [record, unmeasured, inference] = found->second;
    if (inference) changed |= providers_.infer_recipe(record, *inference, lock);
  }
  return changed;
}

Strings FoundRecords::relax_build_requirements(const std::vector<Record>& chosen) {
  Strings relaxed;
  for (auto& [key, found] : found_) {
    if (!found.record.recipe) continue;
    for (std::string& spec : found.record.recipe->requirements) {
      Requirement wanted = Requirement::parse(spec);
      const auto other = std::ranges::find(chosen, wanted.name, &Record::name);
      if (other == chosen.end() || other->satisfies(wanted)) continue;
      wanted.versions = {};
      relaxed.push_back(std::exchange(spec, wanted.str()));
    }
  }
  return relaxed;
}

}  // namespace envctl::resolve
