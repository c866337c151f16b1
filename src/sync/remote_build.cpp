#include "sync/remote_build.hpp"

#include <boost/tokenizer.hpp>

#include "base/process.hpp"
#include "project/config.hpp"

namespace envctl::sync {

void build_through_srun(const Workspace& workspace, const Lock& lock, const Strings& names) {
  const Path file = workspace.scratch() / "build.lock";
  write_file(file, format_lock(lock));
  // Through the front, which keeps the job's LD_PRELOAD and LD_LIBRARY_PATH from our libraries.
  const Path front = own_programs() / "../../bin/envctl";

  if (!find_program("srun")) {
    throw Error("`--srun` needs Slurm, and there is no `srun` on PATH")
        .hint("load Slurm's module, or run `envctl create` inside a job");
  }
  Command command{.argv = {"srun", "--job-name=envctl-build", "--nodes=1", "--ntasks=1",
                           "--export=ALL", "--input=none"},
                  .folder = workspace.folder(),
                  .show_errors = true};
  // The user's options come last, so that they win. Quotes group words, and no shell sees them.
  boost::escaped_list_separator<char> quoted("", " \t\n", "\"'");
  for (const std::string& word :
       boost::tokenizer<decltype(quoted)>(*workspace.options().srun, quoted)) {
    if (!word.empty()) command.argv.push_back(word);
  }
  command.argv.insert(command.argv.end(), {absolute_path(front).native(), "build", "--offline",
                                           "--lock", file.native()});
  command.argv.insert(command.argv.end(), names.begin(), names.end());
  workspace.reporter().note(
      fmt::format("Sending the build of {} to a compute node", fmt::join(names, ", ")));
  if (const Outcome outcome = run(command); !outcome.ok()) {
    throw Error("the build job ended with status {}", outcome.status)
        .hint(
            "the reason is above. After a time limit, run the same command again: finished files "
            "are kept. The node must see envctl, the project and the store (`{}`) at the same "
            "paths",
            workspace.store().folder());
  }
}

}  // namespace envctl::sync
