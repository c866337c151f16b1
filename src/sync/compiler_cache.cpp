#include "sync/compiler_cache.hpp"

#include "base/process.hpp"
#include "build/builder.hpp"
#include "env/install_plan.hpp"
#include "fetch/fetch.hpp"
#include "manifest/manifest.hpp"
#include "sync/tools.hpp"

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

// It is started without a launcher, which would pass its own generation on to the compiler.
Path install_ccache(const Workspace& workspace) {
  const Path root = install_tools(workspace, tools_lock({kCompilerCache}, kHostArch));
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

}  // namespace envctl::sync
