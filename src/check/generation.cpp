// A generation is checked under the plan that its launcher would carry out.
#include <gnu/libc-version.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "check/check.hpp"
#include "check/driver_file.hpp"
#include "check/host_paths.hpp"
#include "check/passes.hpp"
#include "check/verdict_cache.hpp"
#include "launch/node.hpp"
#include "launch/plan.hpp"
#include "launch/project_variables.hpp"

namespace envctl::check {
namespace {

Path lock_file_of(const Path& generation) {
  return generation / std::string(launch::kOwnFolder) / std::string(launch::kLockFile);
}

launch::Config config_of(const Path& generation) {
  launch::ParsedConfig parsed = launch::read_config(generation.string());
  if (!parsed.error.empty()) throw Error("{}", parsed.error).hint("run `envctl verify --repair`");
  return std::move(parsed.config);
}

/// What the process gets on the target's nodes, where the generation brings its own glibc or
/// driver.
Target effective_target(const Path& generation, const Lock& lock, const launch::Config& config,
                        const Target& stated) {
  Target target = lock.target;
  target.override_with(stated);
  if (!target.glibc && lock.arch() == kHostArch)
    target.glibc = Version::try_parse(gnu_get_libc_version());
  if (const auto own = Version::try_parse(config.glibc_version);
      own && target.glibc && target.glibc < lock.least_glibc)
    target.glibc = std::max(target.glibc, own);
  if (target.driver && !config.compat_folder.empty() &&
      (config.compat_branches.empty() ||
       contains(config.compat_branches, target.driver->leading(1)))) {
    target.driver =
        std::max(target.driver, read_driver_in(generation / config.compat_folder).version);
  }
  return target;
}

launch::Plan plan_of(const Path& generation, const launch::Config& config,
                     const Variables& variables, bool with_caches) {
  launch::Start start{.root = generation.string()};
  for (const auto& [name, value] : variables) start.variables.set(name, value);
  launch::set_project_variables(start.variables, config.variables, start.root);
  if (with_caches) start.scratch = launch::scratch_folder(start.variables);
  return launch::make_plan(start, config, config.find_program(launch::kPythonLauncher));
}

Report refusal_report(const launch::Plan& plan) {
  const Kind kind = contains(plan.refusal, "glibc") ? Kind::glibc : Kind::missing_file;
  return {{{.kind = kind, .object = plan.program, .lines = {plan.refusal}, .fix = plan.hint}}};
}

/// `outside` gets the paths beyond the generation that the verdict rests on. `venv_python`
/// is started in place of its own Python.
Report check_under_plan(const Path& generation, const Target& target, Variables variables,
                        Strings* outside, const Path& venv_python = {}) {
  // The driver is judged against the target, which need not be this node.
  variables[std::string(launch::kIgnoreDriverVariable)] = "1";
  const launch::Config config = config_of(generation);
  if (config.find_program(launch::kPythonLauncher) == nullptr) return {};
  const launch::Plan plan = plan_of(generation, config, variables, outside == nullptr);
  Lock lock = read_lock(lock_file_of(generation));
  require_arch_of_target(lock.arch(), target);
  const bool runs_here = lock.arch() == kHostArch;
  if (!plan.refusal.empty() && (runs_here || !is_file(plan.program))) return refusal_report(plan);

  Subject subject{.arch = lock.arch(),
                  .program = fs::canonical(plan.program).string(),
                  .loader = plan.loader,
                  .library_path = plan.library_path,
                  .preloads = launch::fields(plan.variables.get("LD_PRELOAD"), ": "),
                  .lock = std::move(lock),
                  .generation = generation,
                  .is_venv = !venv_python.empty()};
  subject.preloads.insert(subject.preloads.end(), plan.preload.begin(), plan.preload.end());
  subject.target = effective_target(generation, *subject.lock, config, target);
  for (const std::string& entry : plan.variables.entries())
    subject.variables.emplace(split_once(entry, "="));
  try {
    const Path python =
        subject.is_venv ? venv_python : generation / std::string(launch::kPythonLauncher);
    subject.python = runs_here
                         ? host::probe_python(python, variables)
                         : host::read_python(generation, subject.arch).value_or(host::Python());
  } catch (const Error&) {
    subject.python.prefix = generation;
    return check_dead_interpreter(subject);
  }
  ElfCache elf_cache(subject.arch);
  Report report = run_passes(subject, elf_cache);
  if (outside != nullptr) {
    *outside = {kHostCacheFile};
    for (const auto& [path, file] : elf_cache.paths()) outside->push_back(path);
    for (const Path& folder : subject.python.path) outside->push_back(folder.string());
    std::erase_if(*outside, [&](const std::string& path) {
      return launch::is_under(path, generation.native());
    });
  }
  return report;
}

}  // namespace

Report check_installed(const Path& generation, const Target& target, const Variables& variables) {
  return check_under_plan(fs::canonical(generation), target, variables, nullptr);
}

Report check_venv_over(const Path& generation, const Path& interpreter, const Target& target,
                       const Variables& variables) {
  return check_under_plan(fs::canonical(generation), target, variables, nullptr, interpreter);
}

Report check_generation(const Path& generation, const Target& target, const Path& cache,
                        std::string_view contents) {
  const Path root = fs::canonical(generation);
  const std::string lock = read_file(lock_file_of(root));
  // A base installation, such as a module's Python, may find its libraries only this way.
  Variables variables;
  const std::string library_path = variable("LD_LIBRARY_PATH").value_or("");
  if (!library_path.empty() && !parse_lock(lock, lock_file_of(root)).base.empty())
    variables["LD_LIBRARY_PATH"] = library_path;

  const Path file = cache / sha256(fmt::format("{}\n{}\n{}\n{}\n{}", stamp_of("/proc/self/exe"),
                                               lock, contents, format_target_file(target),
                                               variables.empty() ? "" : library_path));
  if (auto kept = load_verdict(file, root)) return std::move(*kept);
  // Programs count if every node is likely to have them, without a module.
  variables["PATH"] = "/usr/local/bin:/usr/bin:/bin";
  Strings outside;
  const Report report = check_under_plan(root, target, variables, &outside);
  if (report.ok()) save_verdict(file, root, report, outside);
  return report;
}

}  // namespace envctl::check
