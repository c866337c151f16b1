#include "sync/assemble.hpp"

#include "build/builder.hpp"
#include "build/bytecode.hpp"
#include "build/inputs.hpp"
#include "build/plan.hpp"
#include "env/prefix.hpp"
#include "launch/names.hpp"
#include "sync/compiler_cache.hpp"
#include "sync/remote_build.hpp"

namespace envctl::sync {
namespace {

Path editable_folder_of(const Workspace& workspace, const Record& record) {
  return record.is_editable() && !record.build_only
             ? fs::weakly_canonical(workspace.resolve(record.location()))
             : Path();
}

PackageEntries entries_of(const Workspace& workspace, const Lock& lock) {
  build::Entries entries = build::fetch_and_build(lock, build_context(workspace.for_lock(lock)));
  PackageEntries prepared;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Record& record = lock.packages[i];
    if (record.build_only) continue;
    prepared.items.push_back(
        {&record, std::move(entries[i]), {}, editable_folder_of(workspace, record)});
  }
  return prepared;
}

// Only the archives tell how many files they have. It is said before the bytecode and the
// environment take theirs, since on a cluster the quota of files runs out before the bytes.
void forecast(const Workspace& workspace, const PackageEntries& prepared) {
  constexpr uint64_t kWorthSaying = 1000;
  uint64_t files = 0, bytes = 0;
  for (const PackageEntries::Item& item : prepared.items) {
    if (!item.files) continue;
    const bool is_conda = item.record->source() == Source::conda_forge;
    const bool compiles =
        workspace.options().bytecode && (is_conda || !compiles_on_demand(workspace));
    for (const store::Member& each : item.files->members) {
      if (each.path.ends_with(".pyc") || (is_conda && each.path.starts_with("info/")) ||
          glob_match_any(item.record->layout.exclude, each.path))
        continue;
      const uint64_t copies = compiles && each.path.ends_with(".py") ? 2 : 1;
      files += copies;
      bytes += copies * each.size;
    }
  }
  if (files >= kWorthSaying)
    workspace.reporter().note(fmt::format("The environment will take about {} in {}",
                                          human_bytes(bytes), counted(files / 100 * 100, "file")));
}

void add_bytecode(const Workspace& workspace, const Lock& lock, PackageEntries& prepared) {
  std::vector<const store::Entry*> sources;
  sources.reserve(prepared.items.size());
  const Version python = *lock.version_of("python");
  for (const auto& [record, files, bytecode, folder, patch] : prepared.items) {
    // Conda's packages bring theirs, which is only copied.
    const bool may_compile =
        !workspace.options().compiles_nothing &&
        (!compiles_on_demand(workspace) || record->source() == Source::conda_forge);
    const bool is_wanted =
        files && (may_compile || workspace.store().has(build::bytecode_key(*files, python)));
    sources.push_back(is_wanted ? &*files : nullptr);
  }
  std::optional<TempFolder> scratch;
  const auto interpreter = [&] {
    scratch = workspace.store().scratch();
    return bare_python(workspace, lock, scratch->path());
  };
  auto compiled =
      build::bytecode_for(workspace.store(), sources, python, interpreter, workspace.reporter());
  for (size_t i = 0; i < compiled.size(); ++i) prepared.items[i].bytecode = std::move(compiled[i]);
}

}  // namespace

std::vector<env::Package> PackageEntries::packages() const {
  std::vector<env::Package> packages;
  packages.reserve(items.size());
  for (const auto& [record, files, bytecode, folder, patch] : items) {
    packages.push_back(
        {record, files ? &*files : nullptr, bytecode ? &*bytecode : nullptr, folder, patch});
  }
  return packages;
}

Strings PackageEntries::keys() const {
  Strings keys;
  for (const Item& item : items) {
    if (item.files) keys.push_back(item.files->key);
    if (item.bytecode) keys.push_back(item.bytecode->key);
  }
  return keys;
}

build::Context build_context(const Workspace& workspace) {
  build::Context context{
      workspace.store(),    workspace.fetch_options(),
      workspace.reporter(), std::bind_front(find_compiler_cache, std::cref(workspace)),
      workspace.hashes(),   workspace.options().locked};
  if (workspace.options().srun) {
    context.build_elsewhere = std::bind_front(build_through_srun, std::cref(workspace));
  }
  return context;
}

std::string editable_builds(const Workspace& workspace, const Lock& lock) {
  std::string keys;
  for (const Record& record : lock.packages) {
    if (record.is_editable() && build::compiles_with(lock, record, "gcc"))
      keys += build::result_key(lock, record, workspace.fetch_options()) + "\n";
  }
  return keys;
}

bool has_editables_in_place(const Workspace& workspace, const Lock& lock,
                            const env::Generation& generation) {
  std::vector<env::Package> packages;
  for (const Record& record : lock.packages) {
    if (!record.is_editable()) continue;
    // With the folder gone, nothing could be built in it.
    if (!is_folder(workspace.resolve(record.location()))) return true;
    packages.push_back(
        {.record = &record, .editable_folder = editable_folder_of(workspace, record)});
  }
  // Its extensions may be gone, or be another environment's.
  const auto built =
      packages.empty() ? std::nullopt : read_file_if_exists(generation.root / kEditableBuildsFile);
  if (built && *built != editable_builds(workspace, lock)) return false;
  const std::string list = env::list_editable_folders(packages);
  return list.empty() ||
         read_file_if_exists(generation.root / std::string(launch::kEditableFile)) == list;
}

PackageEntries prepare_packages(const Workspace& workspace, const Lock& lock) {
  PackageEntries prepared = entries_of(workspace, lock);
  for (PackageEntries::Item& item : prepared.items) {
    if (const auto patch = lock.patches.find(item.record->name); patch != lock.patches.end())
      item.patch = patch->second;
  }
  forecast(workspace, prepared);
  if (workspace.options().bytecode) add_bytecode(workspace, lock, prepared);
  return prepared;
}

void materialize_part(const Workspace& workspace, const Lock& lock, Strings names,
                      const Path& folder) {
  names.insert(names.end(), {"python", "conda::private-glibc"});
  Lock part = lock;
  part.packages.clear();
  part.least_driver.reset();
  for (const Record* record : lock.closure_of(std::move(names))) {
    part.packages.emplace_back(*record).build_only = false;
  }
  std::ranges::sort(part.packages, {}, &Record::key);
  Reporter quiet;
  env::materialize(part, entries_of(workspace, part).packages(), folder, quiet);
}

Path bare_python(const Workspace& workspace, const Lock& lock, const Path& folder) {
  const Lock bare{.target = lock.target, .base = lock.base, .packages = lock.packages};
  materialize_part(workspace, bare, {}, folder);
  return env::Generation{"", folder}.python();
}

}  // namespace envctl::sync
