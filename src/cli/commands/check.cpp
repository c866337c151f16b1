#include "check/check.hpp"

#include "base/files.hpp"
#include "cli/findings.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"
#include "env/prefix.hpp"
#include "host/probe.hpp"
#include "host/python.hpp"
#include "sandbox/sandbox.hpp"
#include "sync/verdict.hpp"

namespace envctl::cli {
namespace {

Path program_of(const Path& python) {
  return is_folder(python) ? python / "bin/python" : python;
}

check::Report check_what_is_named(const Arguments& arguments) {
  const Target stated = stated_target(arguments);
  const auto python = arguments.value("--python");
  if (!python)
    return check::check_installed(locate_generation(arguments), stated, current_variables());
  if (arguments.has("--prefix"))
    throw Error("`--python` and `--prefix` each name what to check")
        .hint("give one of them")
        .usage();
  const Path program = program_of(*python);
  Target target = check::arch_of_python(program) == kHostArch ? host::probe_target() : Target();
  target.override_with(stated);
  return check::check_python(program, target, current_variables());
}

void try_imports(check::Report& report, const Arguments& arguments, Console& console) {
  if (const auto python = arguments.value("--python")) {
    sync::add_trial(report, host::probe_python(program_of(*python)).executable, std::nullopt);
    return;
  }
  const env::Generation generation{"", locate_runnable_generation(arguments)};
  sync::add_trial(
      report, generation.python(),
      sync::asked_packages(any_workspace(arguments, console), read_lock(generation.lock_file())));
}

bool is_managed(const Path& python) {
  const Path prefix =
      is_folder(python) ? python : absolute_path(python).parent_path().parent_path();
  return env::Prefix(prefix).exists() || is_file(env::Generation{"", prefix}.lock_file());
}

int run_check(const Arguments& arguments, Console& console) {
  check::Report report = check_what_is_named(arguments);
  if (arguments.has("--import"))
    sandbox::warn_if_unconfined("the packages that are tried", console);
  if (arguments.has("--import")) try_imports(report, arguments, console);
  if (arguments.has("--json")) {
    console.print(format_findings_json(report));
  } else {
    console.print(format_findings(report));
    console.note(summarize(report));
    const bool has_faults =
        !report.ok() || contains(report.findings, true, &check::Finding::urgent);
    if (const auto python = arguments.value("--python");
        python && has_faults && !is_managed(*python) &&
        check::arch_of_python(program_of(*python)) == kHostArch) {
      console.note(fmt::format(
          "To make a working copy of it, run this in a new directory: envctl create --from {}",
          shell_quote(contains(*python, "/") || is_folder(*python) ? absolute_path(*python).native()
                                                                   : *python)));
    }
  }
  return report.ok() ? kDone : kFailed;
}

}  // namespace

CommandSpec check_command() {
  const std::vector<Option> what = {
      env_option(),
      prefix_option(),
      {"--python", path_value("PYTHON"),
       "Any other interpreter: a venv's, a conda environment's, a container's"},
      {"--import", "", "Also import its packages and load their commands, in the sandbox"}};
  return {.name = "check",
          .group = Group::diagnose,
          .summary = "Prove that an environment links, or name the culprit, without importing it",
          .options = what + target_options() + std::vector{json_option()},
          .examples = {"envctl check", "envctl check --python ~/venv/bin/python",
                       "envctl check --python python3 --gpu H100 --driver 535.104.05"},
          .action = run_check};
}

}  // namespace envctl::cli
