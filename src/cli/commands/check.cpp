#include "check/check.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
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
    return check::check_installed(locate_generation(arguments).root, stated, current_variables());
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
  sandbox::warn_if_unconfined("the packages that are tried", console);
  if (const auto python = arguments.value("--python")) {
    sync::add_trial(report, host::probe_python(program_of(*python)).executable, std::nullopt);
    return;
  }
  const env::Generation generation = locate_runnable_generation(arguments);
  sync::add_trial(
      report, generation.python(),
      sync::asked_packages(any_workspace(arguments, console), read_lock(generation.lock_file())));
}

bool is_managed(const Path& python) {
  const Path prefix =
      is_folder(python) ? python : absolute_path(python).parent_path().parent_path();
  return env::Prefix(prefix).exists() || is_file(env::Generation{"", prefix}.lock_file());
}

// Every error and urgent warning, and the first few others.
std::string format_findings(const check::Report& report) {
  constexpr size_t kShownWarnings = 3;
  const size_t grave = std::ranges::count_if(report.findings, [](const check::Finding& finding) {
    return finding.severity == check::Severity::error || finding.urgent;
  });
  const size_t shown = std::min(report.findings.size(), grave + kShownWarnings);
  std::string text;
  for (size_t index = 0; index < shown; ++index) {
    const check::Finding& finding = report.findings[index];
    text +=
        fmt::format("{}[{}]: {}\n  fix: {}\n", check::severity_name(finding.severity),
                    check::kind_name(finding.kind), fmt::join(finding.lines, "\n  "), finding.fix);
  }
  if (shown < report.findings.size()) {
    text += fmt::format("{}; `envctl check --json` lists all\n",
                        counted(report.findings.size() - shown, "more warning"));
  }
  return text;
}

std::string summarize(const check::Report& report) {
  const size_t errors = report.count(check::Severity::error);
  const size_t warnings = report.count(check::Severity::warning);
  return fmt::format("{}{} in {} of {}", errors == 0 ? "No errors" : counted(errors, "error"),
                     warnings == 0 ? "" : " and " + counted(warnings, "warning"),
                     counted(report.libraries, "shared object"),
                     counted(report.packages, "package"));
}

std::string format_findings_json(const check::Report& report) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json findings = Json::array();
  for (const check::Finding& finding : report.findings) {
    findings.push_back({{"kind", check::kind_name(finding.kind)},
                        {"severity", check::severity_name(finding.severity)},
                        {"object", finding.object},
                        {"package", or_null(finding.label)},
                        {"message", finding.message()},
                        {"fix", finding.fix},
                        {"urgent", finding.urgent},
                        {"distribution", or_null(finding.package)},
                        {"culprit", or_null(finding.culprit)},
                        {"missing", or_null(finding.missing)}});
  }
  return format_json({{"findings", findings}});
}

int run_check(const Arguments& arguments, Console& console) {
  check::Report report = check_what_is_named(arguments);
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
