#include "check/check.hpp"

#include <gnu/libc-version.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "check/diagnose/context.hpp"
#include "check/driver_file.hpp"
#include "check/jit.hpp"
#include "check/verdict_cache.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "launch/plan.hpp"
#include "launch/project_variables.hpp"
#include "launch/words.hpp"

namespace envctl::check {
namespace {

void require_arch_of_target(Arch arch, const Target& target) {
  if (target.implied_arch().value_or(arch) == arch) return;
  throw Error("the environment is for {}, and the target is {}", arch, *target.implied_arch())
      .hint("make one for the target, with `envctl create --arch {}` on such a node",
            *target.implied_arch());
}

/// `elf_cache` is left with each path that was tried.
Report run_passes(const Subject& subject, ElfCache& elf_cache) {
  Findings findings;
  const Inventory inventory(subject, elf_cache);
  const Owners owners(subject, inventory);
  Loader loader(elf_cache, HostPaths::read(subject.arch), subject.library_path, subject.target.cpu);
  loader.apply_tunables(subject.variable("GLIBC_TUNABLES"));
  Sources sources;
  const Simulation simulation =
      simulate(subject, inventory, loader, sources, scan_jit_caches(subject, findings));

  std::set<const Failure*> explained;
  const Context context{subject,   inventory, owners,   simulation, loader,
                        elf_cache, sources,   findings, explained};
  diagnose_interpreter(context);
  diagnose_packages(context);
  diagnose_conda_files(context);
  diagnose_failures(context);
  diagnose_origins(context);
  diagnose_glibc(context);
  diagnose_page_size(context);
  diagnose_gpu_code(context, diagnose_driver(context));
  diagnose_run_time_needs(context);
  diagnose_runtime_conflicts(context);
  diagnose_module_abi(context);
  diagnose_requirements(context);
  return {findings.sorted(), simulation.uses.size(), inventory.packages().size()};
}

/// For an interpreter that failed to run: the findings that say why, if the fault is in its
/// libraries. Otherwise the error that is being handled goes on.
Report check_dead_interpreter(const Subject& subject) {
  ElfCache elf_cache(subject.arch);
  const Library* program = elf_cache.open(subject.program);
  if (program == nullptr || !elf::has_magic(program->bytes())) throw;
  Report report = run_passes(subject, elf_cache);
  if (report.ok()) throw;
  return report;
}

/// An empty entry of LD_LIBRARY_PATH means the current folder.
Strings library_path_of(const std::string& value) {
  if (value.empty()) return {};
  const std::string list = replace_all(value, ";", ":");
  const auto folders = split(list, ':');
  return {folders.begin(), folders.end()};
}

/// The library path may be what keeps the interpreter from running, and that is worth explaining.
host::Python probe_despite_libraries(const Path& interpreter, Variables variables) {
  try {
    return host::probe_python(interpreter, variables);
  } catch (const Error&) {
    if (variables.erase("LD_LIBRARY_PATH") == 0) throw;
    return host::probe_python(interpreter, variables);
  }
}

/// The generation that this Python is, or that its venv was made from.
std::optional<Path> generation_of(const host::Python& python) {
  const Path linked = fs::canonical(python.executable).parent_path().parent_path();
  for (const Path& prefix : {python.prefix, linked, python.base_prefix}) {
    if (is_file(prefix / std::string(launch::kConfigFile))) return prefix;
  }
  return std::nullopt;
}

Path find_interpreter(const Path& interpreter) {
  const auto program =
      contains(interpreter.native(), "/") ? interpreter : find_program(interpreter.native());
  if (program && is_file(*program)) return *program;
  throw Error("there is no program `{}`", interpreter)
      .hint("name the `python` program of a venv, a conda environment or the system");
}

/// A Python of the other architecture cannot be asked, so its files have to tell.
Report check_unrunnable(Subject subject, const Path& program) {
  const Path prefix = fs::canonical(program.parent_path().parent_path());
  const std::string current(
      trim(read_file_if_exists(prefix / std::string(launch::kCurrentFile)).value_or("")));
  for (const Path& each : {prefix, prefix / current}) {
    if (is_file(each / std::string(launch::kConfigFile)))
      return check_installed(each, subject.target, subject.variables);
  }
  auto python = host::read_python(prefix, subject.arch);
  if (!python) {
    throw Error("`{}` is for {}, and there is no `lib/python3.*/site-packages` beside it", program,
                subject.arch)
        .hint("run the check on an {} node", subject.arch);
  }
  subject.python = *std::move(python);
  ElfCache elf_cache(subject.arch);
  return run_passes(subject, elf_cache);
}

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

/// A generation is checked under the plan that its launcher would carry out. `outside` gets the
/// paths beyond the generation that the verdict rests on. `venv_python` is started in place of its
/// own Python.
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

Arch arch_of_python(const Path& interpreter) {
  const Path program = find_interpreter(interpreter);
  if (::access(program.c_str(), R_OK) != 0) return kHostArch;
  return elf::arch_of(MappedFile(program).bytes()).value_or(kHostArch);
}

Report check_python(const Path& interpreter, const Target& target, const Variables& variables) {
  const Path program = find_interpreter(interpreter);
  Subject subject{.arch = arch_of_python(program),
                  .program = fs::canonical(program).string(),
                  .variables = variables,
                  .target = target};
  require_arch_of_target(subject.arch, target);
  subject.library_path = library_path_of(subject.variable("LD_LIBRARY_PATH"));
  if (subject.arch != kHostArch) return check_unrunnable(subject, absolute_path(program));
  subject.preloads = launch::fields(subject.variable("LD_PRELOAD"), ": ");
  try {
    subject.python = probe_despite_libraries(program, variables);
  } catch (const Error&) {
    // `conda-meta` may know which of its files are gone.
    const Path prefix = Path(subject.program).parent_path().parent_path();
    if (is_folder(prefix / "conda-meta")) subject.python.prefix = prefix;
    return check_dead_interpreter(subject);
  }
  if (const auto generation = generation_of(subject.python)) {
    if (*generation == subject.python.prefix)
      return check_installed(*generation, target, variables);
    return check_under_plan(fs::canonical(*generation), target, variables, nullptr,
                            subject.python.executable);
  }
  // What was named may be a shim, such as pyenv's.
  subject.program = fs::canonical(subject.python.executable).string();
  ElfCache elf_cache;
  return run_passes(subject, elf_cache);
}

Report check_installed(const Path& generation, const Target& target, const Variables& variables) {
  return check_under_plan(fs::canonical(generation), target, variables, nullptr);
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
