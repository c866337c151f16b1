// bin/envctl (runtime/front.cpp) serves the plain forms of this command without coming here.

#include "cli/become.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "launch/names.hpp"
#include "ops/sandbox_policy.hpp"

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

int run_in_environment(const Arguments& arguments, Console& console) {
  const bool confined = arguments.has("--sandbox");
  for (const char* option : {"--read", "--write", "--network"}) {
    if (arguments.has(option) && !confined)
      throw Error("`{}` has no effect without `--sandbox`", option).hint("add `--sandbox`").usage();
  }
  const Path root = locate_generation(arguments);
  if (!confined) become(root, arguments.operands);

  host::Sandbox sandbox = ops::default_sandbox(
      {root.filename().native(), root}, find_project().value_or(fs::current_path()), console);
  add_named_paths(sandbox.read_only, arguments, "--read");
  add_named_paths(sandbox.writable, arguments, "--write");
  sandbox.network = arguments.has("--network");
  Strings argv = arguments.operands;
  argv.insert(argv.begin(), (root / std::string(launch::kRunLauncher)).native());
  host::become_confined(sandbox, argv, console);
}

}  // namespace

CommandSpec run_command() {
  return {
      .name = "run",
      .summary = "Run a command in the environment",
      .operands = {.value = "CMD",
                   .help = "The command and its arguments; envctl's options end here",
                   .least = 1,
                   .most = Operands::kAny,
                   .end_options = true},
      .options = {prefix_option(),
                  {"--generation", "NAME", "Use this generation rather than the live one"},
                  {"--sandbox", "",
                   "Keep it to the project and temporary directories, with no network"},
                  {"--read", path_value("PATH"), "Let the sandbox read this too", true},
                  {"--write", path_value("PATH"), "Let the sandbox read and write this too", true},
                  {"--network", "", "Let the sandbox use the network"}},
      .examples = {"envctl run torchrun --nproc-per-node 2 train.py",
                   "envctl run --prefix /tmp/staged --generation g3 python -V",
                   "envctl run --sandbox --read /datasets/pile python train.py"},
      .action = run_in_environment};
}

}  // namespace envctl::cli
