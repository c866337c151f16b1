#include "ops/confine.hpp"

#include <unistd.h>

#include "launch/config.hpp"
#include "launch/node.hpp"
#include "model/lock.hpp"

namespace envctl::ops {
namespace {

// JIT caches that the user has put elsewhere.
void add_own_caches(std::vector<Path>& folders, const Path& generation) {
  for (const launch::Setting& setting : launch::read_config(generation.native()).config.settings) {
    const Path folder = variable(setting.name.c_str()).value_or("");
    if (!setting.value.starts_with("{cache}") || !folder.is_absolute()) continue;
    boost::system::error_code left_to_the_job;
    fs::create_directories(folder, left_to_the_job);
    folders.push_back(folder);
  }
}

}  // namespace

host::Sandbox default_sandbox(const env::Generation& generation, const Path& project,
                              Reporter& reporter) {
  if (host::holds_home(project)) {
    reporter.warn(
        fmt::format("`{}` holds your home folder, so the sandbox cannot use it; name what it needs "
                    "with `--read` and `--write`",
                    project));
  }
  const Path scratch = launch::scratch_folder(launch::Environment(environ));
  host::Sandbox sandbox{
      .readable = host::foundations_of(read_lock(generation.lock_file()), project),
      .writable = {project, "/tmp"},
      .sealed = {generation.root.parent_path()}};
  for (const char* name : {"TMPDIR", "SLURM_TMPDIR"}) {
    if (const auto folder = variable(name)) sandbox.writable.push_back(absolute_path(*folder));
  }
  if (!scratch.empty()) {
    sandbox.writable.push_back(scratch);
    sandbox.sealed.push_back(scratch / "staged");
  }
  add_own_caches(sandbox.writable, generation.root);
  std::erase_if(sandbox.writable, host::holds_home);
  return sandbox;
}

}  // namespace envctl::ops
