#include "sync/compiler_cache.hpp"

#include "base/process.hpp"
#include "build/builder.hpp"
#include "env/install_plan.hpp"
#include "fetch/fetch.hpp"
#include "manifest/manifest.hpp"

namespace envctl::sync {
namespace {

// Older ones run many of nvcc's commands uncached.
std::optional<Path> recent_host_ccache() {
  const auto program = find_program("ccache");
  if (!program) return std::nullopt;
  const std::string banner = run({.argv = {program->native(), "--version"}}).out;
  const auto words = split_words(banner);
  const auto version = words.size() > 2 ? Version::try_parse(words[2]) : std::nullopt;
  if (!version || *version < Version::parse("4.7")) return std::nullopt;
  return fs::canonical(*program);
}

Lock compiler_cache_lock(Arch arch) {
  const auto wanted = Requirement::parse("conda::ccache");
  const Lock solved =
      solve::solve(Manifest::load(arch),
                   {.packages = {wanted}, .target = {.arch = arch}, .portable = false})
          .lock;
  Lock lock{.target = solved.target};
  for (const Record* record : solved.closure_of({wanted.name})) lock.packages.push_back(*record);
  std::ranges::sort(lock.packages, {}, &Record::key);
  return lock;
}

// It is started without a launcher, which would pass its own generation on to the compiler.
Path install_ccache(const Workspace& workspace) {
  const Lock lock = compiler_cache_lock(kHostArch);
  Reporter quiet;
  const build::Entries entries =
      build::fetch_and_build(lock, {workspace.store(), workspace.fetch_options(), quiet});
  std::vector<env::Package> packages;
  packages.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) packages.push_back({&lock.packages[i], &*entries[i]});
  const Path root = workspace.scratch() / ("ccache-" + random_name());
  env::materialize(lock, packages, root, quiet);
  Path program = root / std::string(env::kProgramsFolder) / "ccache";
  output_of({.argv = {program.native(), "--version"}});
  return program;
}

}  // namespace

Path find_compiler_cache(const Workspace& workspace) {
  if (auto program = recent_host_ccache()) return *program;
  try {
    return install_ccache(workspace);
  } catch (const Error& error) {
    if (error.code() == ENOSPC || error.code() == EDQUOT) throw;
    workspace.reporter().warn(
        "ccache cannot be fetched, so a build that is stopped will start again from its first "
        "file; "
        "put ccache 4.7 or newer on PATH to avoid that");
    return {};
  }
}

void save_compiler_cache(const Workspace& workspace, const Lock& lock, const Path& mirror) {
  const Record* compiler = lock.provider_of("gcc");
  if (compiler == nullptr || compiler->source() != Source::conda_forge) return;
  try {
    fetch::download(compiler_cache_lock(lock.arch()).packages, mirror, workspace.fetch_options(),
                    workspace.reporter());
  } catch (const Error& error) {
    if (error.code() != 0) throw;
    workspace.reporter().warn("ccache cannot be fetched, so the mirror goes without it");
  }
}

}  // namespace envctl::sync
