#include "ops/assemble.hpp"

#include "build/builder.hpp"
#include "build/bytecode.hpp"
#include "build/inputs.hpp"
#include "env/prefix.hpp"

namespace envctl::ops {
namespace {

Supplies supplies_of(const Workspace& workspace, const Lock& lock) {
  build::Entries entries = build::supply(lock, build_context(workspace));
  Supplies supplies;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Record& record = lock.packages[i];
    if (!record.build_only) supplies.items.push_back({&record, std::move(entries[i])});
  }
  return supplies;
}

void add_bytecode(const Workspace& workspace, const Lock& lock, Supplies& supplies) {
  std::vector<const store::Entry*> sources;
  sources.reserve(supplies.items.size());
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

build::Context build_context(const Workspace& workspace) {
  return {workspace.store(), workspace.fetch_options(), workspace.reporter()};
}

Supplies gather(const Workspace& workspace, const Lock& lock) {
  Supplies supplies = supplies_of(workspace, lock);
  if (workspace.wants_bytecode()) add_bytecode(workspace, lock, supplies);
  return supplies;
}

Path bare_python(const Workspace& workspace, const Lock& lock, const Path& folder) {
  Lock part{.target = lock.target, .base = lock.base};
  for (const Record* record : build::closure_of(lock, {"python", "pip", "conda::private-glibc"})) {
    part.packages.push_back(*record);
  }
  std::ranges::sort(part.packages, {}, &Record::key);
  Reporter quiet;
  env::materialize(part, supplies_of(workspace, part).packages(), folder, quiet);
  return env::Generation{"", folder}.python();
}

}  // namespace envctl::ops
