#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "ops/why.hpp"
#include "resolve/resolve.hpp"

namespace envctl::cli {
namespace {

int update_packages(const Arguments& arguments, Console& console) {
  const sync::Workspace workspace = project_workspace(arguments, console);
  resolve::Refresh refresh{.everything = arguments.operands.empty()};
  if (arguments.has("--stack")) {
    const Project project = workspace.parse(read_file(workspace.project_file()));
    refresh.names = workspace.manifest_of(project, kHostArch).names.held;
  }
  if (!arguments.operands.empty() && is_file(workspace.lock_file())) {
    const Lock lock = read_lock(workspace.lock_file());
    for (const std::string& typed : arguments.operands) {
      const Requirement wanted = Requirement::parse(typed);
      if (wanted.str() != wanted.name) {
        throw Error("`update` takes bare names, not `{}`", typed)
            .hint("to ask for a version, use `envctl add {}`", shell_quote(typed))
            .usage();
      }
      const Record& record = ops::locked_package(lock, typed);
      refresh.names.push_back(record.version_as(wanted.name) ? wanted.name : record.key());
    }
  }
  const bool alone = arguments.has("--env") || !workspace.environment().empty();
  const int status =
      sync_and_report(workspace, {.refresh = refresh, .alone = alone}, arguments, console);
  if (refresh.names.empty()) {
    console.note("Python, torch and CUDA are kept as they were; `--stack` updates them too");
  }
  return status;
}

}  // namespace

CommandSpec update_command() {
  const std::vector<Option> own{{"--stack", "", "Let Python, torch and CUDA move too"}};
  return {.name = "update",
          .summary = "Move packages to the newest versions that envctl.toml allows",
          .operands = {"NAME", "Packages to update (default: all but Python, torch and CUDA)", 0,
                       Operands::kAny},
          .options = own + sync_options(),
          .examples = {"envctl update transformers", "envctl update --stack --dry-run"},
          .action = update_packages};
}

}  // namespace envctl::cli
