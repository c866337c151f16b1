#include "ops/selftest.hpp"

#include "base/json.hpp"
#include "cli/command.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/reading.hpp"
#include "cli/syncing.hpp"
#include "cluster/job.hpp"

namespace envctl::cli {
namespace {

using TestStatus = ops::SelfTestResult::Status;

const char* status_name(TestStatus status) {
  return status == TestStatus::passed   ? "passed"
         : status == TestStatus::failed ? "failed"
                                        : "skipped";
}

ops::SelfTestOptions selftest_options(const Arguments& arguments) {
  ops::SelfTestOptions options{.across_job = cluster::leads_a_job() && !arguments.has("--local")};
  for (const std::string& name : arguments.operands) options.names.push_back(normalize_name(name));
  if (const auto stated = arguments.value("--timeout")) {
    options.timeout_seconds = parse_number(*stated).value_or(0);
    if (options.timeout_seconds == 0) {
      throw Error("`--timeout {}` is not a number of seconds", *stated)
          .hint("write `--timeout 600`")
          .usage();
    }
  }
  return options;
}

std::string selftests_as_json(const ops::SelfTestReport& report) {
  Json json{{"nodes", Json::array()}, {"tests", Json::array()}};
  for (const auto& [name, gpus] : report.nodes) {
    json["nodes"].push_back({{"name", name}, {"gpus", to_strings(gpus)}});
  }
  for (const auto& [name, status, detail, seconds] : report.results) {
    json["tests"].push_back({{"name", name},
                             {"status", status_name(status)},
                             {"detail", detail},
                             {"seconds", std::round(seconds * 10) / 10}});
  }
  return format_json(json);
}

int run_selftest(const Arguments& arguments, Console& console) {
  const ops::SelfTestOptions options = selftest_options(arguments);
  const env::Generation generation = locate_runnable_generation(arguments);
  const Lock lock = read_lock(generation.lock_file());
  const auto show = [&](const ops::SelfTestResult& result) {
    const std::string line = fmt::format("{:<8}{:<28} {}\n", status_name(result.status),
                                         result.name, replace_all(result.detail, "\n", "\n  | "));
    arguments.has("--json") ? console.print_aside(line) : console.print(line);
  };
  const ops::SelfTestReport report = ops::run_selftests(
      generation, any_workspace(arguments, console).manifest_of(lock), options, show);
  if (arguments.has("--json")) console.print(selftests_as_json(report));

  size_t gpus = 0;
  for (const auto& node : report.nodes) gpus += node.gpus.size();
  const auto count = [&](TestStatus status) {
    return std::ranges::count(report.results, status, &ops::SelfTestResult::status);
  };
  console.note(fmt::format("{} passed, {} failed and {} skipped, on {} with {}",
                           count(TestStatus::passed), count(TestStatus::failed),
                           count(TestStatus::skipped), counted(report.nodes.size(), "node"),
                           counted(gpus, "GPU")));
  if (report.results.empty()) {
    console.warn("no package of this environment has a self-test");
  } else if (gpus == 0 && lock.version_of("cuda")) {
    console.warn(
        "no GPU code was tested; run this in a job, as in `srun --gpus 1 envctl selftest`");
  }
  return count(TestStatus::failed) == 0 ? kDone : kFailed;
}

}  // namespace

CommandSpec selftest_command() {
  const std::vector<Option> own{
      {"--local", "", "Test this node only, also within a Slurm job"},
      {"--timeout", "SECONDS", "Fail a test that takes longer (default: 300)"}};
  return {.name = "selftest",
          .group = Group::diagnose,
          .summary = "Run the stack's short tests on this node's GPUs, or on all of a Slurm job's",
          .operands = {"TEST", "Tests to run (default: all that apply)", 0, Operands::kAny},
          .options = own + reading_options(),
          .examples = {"srun --gpus 1 envctl selftest",
                       "salloc -N2 --gpus-per-node 8 envctl selftest all-reduce"},
          .action = run_selftest};
}

}  // namespace envctl::cli
