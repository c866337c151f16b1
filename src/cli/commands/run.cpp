// bin/envctl (runtime/front.cpp) serves the plain forms of this command without coming here.

#include "cli/become.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "launch/names.hpp"
#include "ops/sandbox_policy.hpp"
#include "ops/tasks.hpp"
#include "sync/other_environments.hpp"

namespace envctl::cli {
namespace {

void add_named_paths(std::vector<Path>& paths, const Arguments& arguments,
                     const std::string& option) {
  for (const std::string& path : arguments.values(option)) {
    if (!fs::exists(path))
      throw Error("`{}` names `{}`, which does not exist", option, path).hint("make it first");
    paths.push_back(absolute_path(path));
  }
}

// The command itself, unless it is a task. A project file with a mistake stops no command.
Strings command_to_run(const sync::Workspace& workspace, const Strings& words) {
  const auto text = read_file_if_exists(workspace.project_file());
  if (!text || !contains(lower(decode_text(*text)), "tasks")) return words;
  StringMap tasks;
  try {
    tasks = workspace.parse(*text).tasks;
  } catch (const Error& error) {
    workspace.reporter().warn(
        fmt::format("the tasks cannot be read: {}; {}", error.what(), error.next_step()));
  }
  const auto task = tasks.find(words.front());
  return task != tasks.end() ? ops::task_command(task->second, words, workspace.folder()) : words;
}

int run_in_environment(const Arguments& arguments, Console& console) {
  const bool confined = arguments.has("--sandbox");
  for (const char* option : {"--read", "--write", "--network"}) {
    if (arguments.has(option) && !confined)
      throw Error("`{}` has no effect without `--sandbox`", option).hint("add `--sandbox`").usage();
  }
  const sync::Workspace workspace = any_workspace(arguments, console);
  const env::Generation generation = generation_to_run(arguments, console);
  if (!arguments.has("--prefix") && !arguments.has("--generation") && !arguments.has("--image")) {
    if (const std::string file = sync::unapplied_file(workspace, generation); !file.empty()) {
      console.warn(fmt::format(
          "`{}` has changed since the environment was made; run `{}` to bring it up to date", file,
          workspace.command("create")));
    }
  }
  // A pack or a prefix of a named environment has that one's tasks.
  const auto packed = read_file_if_exists(generation.root / launch::kEnvironmentNameFile);
  Strings argv = arguments.operands;
  if (find_project())
    argv = command_to_run(
        packed && !arguments.has("--env") ? workspace.of_environment(*packed) : workspace, argv);
  pass_on_environment(arguments);
  if (!confined) become(generation.root, argv);

  sandbox::Sandbox sandbox =
      ops::default_sandbox(generation, find_project().value_or(fs::current_path()), console);
  add_named_paths(sandbox.read_only, arguments, "--read");
  add_named_paths(sandbox.writable, arguments, "--write");
  ops::move_closed_home_folders(sandbox);
  sandbox.network = arguments.has("--network");
  for (const auto& [name, value] : current_variables()) {
    if (!sandbox.network && sandbox::holds_a_secret(name, value)) ::unsetenv(name.c_str());
  }
  argv.insert(argv.begin(), (generation.root / std::string(launch::kRunLauncher)).native());
  sandbox::become_confined(sandbox, argv, console);
}

}  // namespace

CommandSpec run_command() {
  return {
      .name = "run",
      .summary = "Run a command or one of the project's tasks in the environment",
      .operands = {.value = "CMD",
                   .help = "The command or task, and its arguments; envctl's options end here",
                   .least = 1,
                   .most = Operands::kAny,
                   .end_options = true},
      .options = {env_option(),
                  prefix_option(),
                  generation_option(),
                  image_option(),
                  {"--sandbox", "",
                   "Keep it to the project and temporary directories, with no network"},
                  {"--read", path_value("PATH"), "Let the sandbox read this too", true},
                  {"--write", path_value("PATH"), "Let the sandbox read and write this too", true},
                  {"--network", "", "Let the sandbox use the network"}},
      .examples = {"envctl run torchrun --nproc-per-node 2 train.py",
                   "envctl run --env cluster train --steps 100",
                   "srun envctl run --image env.sqsh python train.py",
                   "envctl run --sandbox --read /datasets/pile python train.py"},
      .action = run_in_environment};
}

}  // namespace envctl::cli
