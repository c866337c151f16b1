#include "ops/selftest.hpp"

#include "base/json.hpp"
#include "base/parallel.hpp"
#include "cluster/job.hpp"
#include "project/lock.hpp"
#include "spec/builtin.hpp"

namespace envctl {
std::span<const EmbeddedFile> selftest_runner();
}

namespace envctl::ops {
namespace {

using Status = SelfTestResult::Status;

constexpr std::string_view kAnswerMark = "envctl-selftest: ";

/// The nodes under test.
class TestNodes {
 public:
  TestNodes(const env::Generation& generation, const SelfTestOptions& options)
      : generation_(generation), options_(options) {}

  /// Looks at each node, and fails if one cannot start Python or its driver.
  SelfTestResult survey() {
    const auto [outcome, answers] = ask(Json::object());
    if (!outcome.ok() || answers.empty()) return {"python", Status::failed, last_words(outcome)};
    address_ = answers.size() > 1 ? answers[0].at("address").get<std::string>() : "127.0.0.1";
    port_ = answers[0].at("port").get<int>();
    for (const Json& answer : answers) {
      auto& node = nodes_.emplace_back(answer.at("name").get<std::string>());
      for (const Json& sm : answer.at("gpus")) node.gpus.push_back({sm.get<int>()});
      if (answer.value("error", 0) == 0) continue;
      return {"driver", Status::failed,
              fmt::format("{}: `cuInit` fails with CUDA error {}; `envctl check` may know why",
                          node.name, answer.value("error", 0))};
    }
    return {};
  }

  const std::vector<SelfTestReport::Node>& nodes() const { return nodes_; }

  SelfTestResult run_test(const SelfTest& test, const StackNames& names, bool has_cuda) const {
    const bool has_gpus = has_cuda && std::ranges::none_of(nodes_, [](const auto& node) {
                            return node.gpus.empty();
                          });
    const bool on_gpus =
        test.device == SelfTest::Device::gpu || (test.device == SelfTest::Device::any && has_gpus);
    std::vector<size_t> ranks;
    for (const auto& [name, gpus] : nodes_) {
      if (on_gpus && gpus.empty()) return {test.name, Status::skipped, name + " has no GPU"};
      if (on_gpus && std::ranges::min(gpus) < test.oldest_gpu) {
        return {test.name, Status::skipped,
                fmt::format("it needs {} or newer, and {} has {}", test.oldest_gpu.str(), name,
                            std::ranges::min(gpus).str())};
      }
      // A collective on one CPU would prove nothing with one process.
      ranks.push_back(on_gpus ? gpus.size() : test.collective && nodes_.size() == 1 ? 2 : 1);
    }
    const auto [outcome, answers] = ask({{"script", test.script},
                                         {"helper", builtin_text("selftests/envctl_selftest.py")},
                                         {"rank", selftest_runner()[1].bytes()},
                                         {"one-copy", names.one_copy},
                                         {"device", on_gpus ? "cuda" : "cpu"},
                                         {"collective", test.collective},
                                         {"ranks", ranks},
                                         {"address", address_},
                                         {"port", port_},
                                         {"timeout", options_.timeout_seconds}});
    return combine(test, outcome, answers);
  }

 private:
  static std::string last_words(const Outcome& outcome) {
    return fmt::format("it ended with status {}{}", outcome.status,
                       replace_all(quote_tail(outcome.err), "  | ", ""));
  }

  SelfTestResult combine(const SelfTest& test, const Outcome& outcome,
                         const std::vector<Json>& answers) const {
    for (const Json& answer : answers) {
      if (answer.at("status") != "failed") continue;
      return {test.name, Status::failed,
              fmt::format("on {}, local rank {}:\n{}", answer.value("name", ""),
                          answer.value("rank", 0), answer.value("detail", ""))};
    }
    if (answers.size() != nodes_.size()) return {test.name, Status::failed, last_words(outcome)};
    for (const Json& answer : answers) {
      if (answer.at("status") == "skipped")
        return {test.name, Status::skipped, answer.value("detail", "")};
    }
    return {test.name, Status::passed, answers[0].value("detail", "")};
  }

  /// One step for each component of the job, side by side, since a collective spans them all.
  Outcome run_on_nodes(const Json& request) const {
    std::vector<Command> commands;
    const auto add = [&](Command command, const std::string& first_node) {
      command.argv.insert(command.argv.end(),
                          {generation_.python().native(), "-Ic",
                           std::string(selftest_runner()[0].bytes()), first_node});
      command.input = format_json(request);
      commands.push_back(std::move(command));
    };
    if (options_.across_job) {
      uint64_t first_node = 0;
      for (const cluster::JobComponent& each : cluster::job_components()) {
        add(cluster::srun_on_each_node(each, "envctl-selftest", true), std::to_string(first_node));
        first_node += each.nodes;
      }
    } else {
      add({.supervised = true}, "alone");
    }
    std::vector<Outcome> outcomes(commands.size());
    parallel_for(
        commands.size(), [&](size_t i) { outcomes[i] = run(commands[i]); },
        static_cast<unsigned>(commands.size()));
    Outcome whole;
    for (const Outcome& each : outcomes) {
      whole.status = std::max(whole.status, each.status);
      whole.out += each.out;
      whole.err += each.err;
    }
    return whole;
  }

  /// The answers are in the order of the nodes.
  std::pair<Outcome, std::vector<Json>> ask(const Json& request) const {
    Outcome outcome = run_on_nodes(request);
    std::vector<Json> answers;
    for (const std::string_view line : split_lines(outcome.out)) {
      if (!contains(line, kAnswerMark)) continue;
      answers.push_back(parse_json(split_once(line, kAnswerMark).second, "a node's answer"));
    }
    std::ranges::sort(answers, {}, [](const Json& each) { return each.value("node", 0); });
    return {std::move(outcome), std::move(answers)};
  }

  const env::Generation& generation_;
  const SelfTestOptions& options_;
  std::vector<SelfTestReport::Node> nodes_;
  std::string address_;
  int port_ = 0;
};

void require_known_tests(const Strings& names, const Manifest& manifest) {
  Strings known;
  for (const SelfTest& test : manifest.selftests) known.push_back(test.name);
  for (const std::string& name : names) {
    if (contains(known, name)) continue;
    throw Error("there is no self-test `{}`", name)
        .hint("choose among: {}", fmt::join(known, ", "))
        .usage();
  }
}

// The first of its needs that the environment lacks; else empty.
std::string unmet_need(const SelfTest& test, const Lock& lock) {
  for (const Requirement& wanted : test.needs) {
    const Record* record = lock.provider_of(wanted.name);
    if (record == nullptr || record->build_only || !record->satisfies(wanted)) return wanted.str();
  }
  return "";
}

}  // namespace

SelfTestReport run_selftests(const env::Generation& generation, const Manifest& manifest,
                             const SelfTestOptions& options,
                             const std::function<void(const SelfTestResult&)>& on_result) {
  require_known_tests(options.names, manifest);
  const Lock lock = read_lock(generation.lock_file());
  SelfTestReport report;
  const auto add = [&](SelfTestResult result) {
    on_result(report.results.emplace_back(std::move(result)));
  };

  TestNodes nodes(generation, options);
  const SelfTestResult start = nodes.survey();
  report.nodes = nodes.nodes();
  const bool has_cuda = lock.version_of("cuda").has_value();
  // A broken driver is nothing to an environment for the CPU.
  if (start.status == Status::failed && (has_cuda || report.nodes.empty() || options.across_job)) {
    add(start);
    return report;
  }
  for (const SelfTest& test : manifest.selftests) {
    if (!options.names.empty() && !contains(options.names, test.name)) continue;
    if (const std::string need = unmet_need(test, lock); !need.empty()) {
      if (!options.names.empty())
        add({test.name, Status::skipped, "the environment has no " + need});
      continue;
    }
    const auto began = std::chrono::steady_clock::now();
    SelfTestResult result = nodes.run_test(test, manifest.names, has_cuda);
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    add(std::move(result));
  }
  return report;
}

}  // namespace envctl::ops
