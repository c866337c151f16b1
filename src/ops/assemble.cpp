#include "ops/assemble.hpp"

#include "build/bytecode.hpp"
#include "env/prefix.hpp"
#include "store/acquire.hpp"

namespace envctl::ops {
namespace {

Supplies fetch_files(const Workspace& workspace, const Lock& lock) {
  std::vector<Record> with_files;
  std::ranges::copy_if(lock.packages, std::back_inserter(with_files),
                       [](const Record& record) { return !record.file.empty(); });
  auto entries = store::acquire(workspace.store(), with_files, workspace.fetch_options(),
                                workspace.reporter());
  Supplies supplies;
  auto entry = entries.begin();
  for (const Record& record : lock.packages) {
    supplies.items.push_back({&record});
    if (!record.file.empty()) supplies.items.back().files = std::move(*entry++);
  }
  return supplies;
}

// The named packages and all that they depend on.
Lock closure_of(const Lock& lock, Strings names) {
  Lock part{.target = lock.target, .base = lock.base};
  while (!names.empty()) {
    const Record* record = lock.provider_of(names.back());
    names.pop_back();
    if (record == nullptr || contains(part.packages, record->key(), &Record::key)) continue;
    part.packages.push_back(*record);
    for (const Dependency& each : record->depends) names.push_back(each.requirement.name);
  }
  std::ranges::sort(part.packages, {}, &Record::key);
  return part;
}

void add_bytecode(const Workspace& workspace, const Lock& lock, Supplies& supplies) {
  std::vector<const store::Entry*> sources;
  for (const Supplies::Item& item : supplies.items)
    sources.push_back(item.files ? &*item.files : nullptr);
  std::optional<TempFolder> scratch;
  const auto interpreter = [&] {
    scratch = workspace.store().scratch();
    return bare_python(workspace, lock, scratch->path());
  };
  auto compiled = build::bytecode_for(workspace.store(), sources, *lock.version_of("python"),
                                      interpreter, workspace.reporter());
  for (size_t i = 0; i < compiled.size(); ++i) supplies.items[i].bytecode = std::move(compiled[i]);
}

}  // namespace

std::vector<env::Package> Supplies::packages() const {
  std::vector<env::Package> packages;
  packages.reserve(items.size());
  for (const auto& [record, files, bytecode] : items) {
    packages.push_back({record, files ? &*files : nullptr, bytecode ? &*bytecode : nullptr});
  }
  return packages;
}

Strings Supplies::keys() const {
  Strings keys;
  for (const Item& item : items) {
    if (item.files) keys.push_back(item.files->key);
    if (item.bytecode) keys.push_back(item.bytecode->key);
  }
  return keys;
}

Supplies gather(const Workspace& workspace, const Lock& lock) {
  Supplies supplies = fetch_files(workspace, lock);
  if (workspace.wants_bytecode()) add_bytecode(workspace, lock, supplies);
  return supplies;
}

Path bare_python(const Workspace& workspace, const Lock& lock, const Path& folder) {
  const Lock part = closure_of(lock, {"python", "pip", "conda::private-glibc"});
  Reporter quiet;
  env::materialize(part, fetch_files(workspace, part).packages(), folder, quiet);
  return env::Generation{"", folder}.python();
}

}  // namespace envctl::ops
