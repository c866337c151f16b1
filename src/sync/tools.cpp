#include "sync/tools.hpp"

#include "build/builder.hpp"
#include "env/materialize.hpp"
#include "fetch/fetch.hpp"
#include "solve/solve.hpp"

namespace envctl::sync {

Lock tools_lock(const Strings& names, Arch arch) {
  solve::Goal goal{.target = {.arch = arch}, .portable = false};
  std::ranges::transform(names, std::back_inserter(goal.packages), Requirement::parse);
  const Lock solved = solve::solve(Manifest::load(arch), goal).lock;
  Lock lock{.target = solved.target};
  for (const Record* record : solved.closure_of(names)) lock.packages.push_back(*record);
  std::ranges::sort(lock.packages, {}, &Record::key);
  return lock;
}

Path install_tools(const Workspace& workspace, const Lock& lock) {
  Reporter quiet;
  const build::Entries entries =
      build::fetch_and_build(lock, {workspace.store(), workspace.fetch_options(), quiet});
  std::vector<env::Package> packages;
  packages.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) packages.push_back({&lock.packages[i], &*entries[i]});
  Path root = workspace.scratch() / ("tools-" + random_name());
  env::materialize(lock, packages, root, quiet);
  for (const env::Package& each : packages) {
    const Path licences = root / "licenses" / each.record->name;
    write_file(licences / "PACKAGE", each.record->file + " of conda-forge\n");
    for (const store::Member& member : each.files->members) {
      if (member.path.starts_with("info/licenses/") && member.type == store::Member::Type::file)
        write_file(licences / Path(member.path).filename(),
                   read_file(each.files->root / member.path));
    }
  }
  return root;
}

void save_tools(const Workspace& workspace, const Lock& lock, const Path& mirror) {
  const auto is_condas = [&](const char* name) {
    const Record* record = lock.provider_of(name);
    return record != nullptr && record->source() == Source::conda_forge;
  };
  for (const auto& [name, is_used] : {std::pair{kCompilerCache, is_condas("gcc")},
                                      {kImageWriter, is_condas("python")},
                                      {kImageMounter, is_condas("python")}}) {
    if (!is_used || workspace.manifest_of(lock).offering(name).empty()) continue;
    try {
      fetch::download(tools_lock({name}, lock.arch()).packages, mirror, workspace.fetch_options(),
                      workspace.reporter());
    } catch (const Error& error) {
      if (error.code() != 0) throw;
      workspace.reporter().warn(
          fmt::format("`{}` cannot be fetched, so the mirror goes without it", name));
    }
  }
}

}  // namespace envctl::sync
