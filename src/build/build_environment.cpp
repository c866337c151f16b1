#include "build/build_environment.hpp"

#include "base/embedded.hpp"
#include "base/fd.hpp"
#include "base/limits.hpp"
#include "build/diagnose.hpp"
#include "build/gpus.hpp"
#include "build/inputs.hpp"
#include "build/source.hpp"
#include "env/install_plan.hpp"
#include "launch/names.hpp"
#include "spec/builtin.hpp"

namespace envctl {
std::span<const EmbeddedFile> build_scripts();
}

namespace envctl::build {
namespace {

constexpr const char* kScriptsFolder = "envctl/build";
constexpr std::string_view kNoCompiler = "/nonexistent/no-compiler-in-the-lock";

Variables clean_variables(const Lock& lock, const Path& work) {
  Variables variables{{"HOME", (work / "home").native()},
                      {"TMPDIR", (work / "tmp").native()},
                      {"USER", variable("USER").value_or("envctl")},
                      {"LC_ALL", "C"},
                      {"PYTHONUTF8", "1"},
                      {"PYTHONUNBUFFERED", "1"},
                      {"PIP_NO_INDEX", "1"},
                      {"CUDA_VISIBLE_DEVICES", ""}};
  make_folders(variables["HOME"]);
  make_folders(variables["TMPDIR"]);
  Strings path;
  if (!lock.base.empty()) path.push_back(lock.base.parent_path().native());
  for (const Record& record : lock.packages) {
    if (record.source() != Source::base) continue;
    if (!record.location().empty()) path.push_back(Path(record.location()).parent_path().native());
    // A module's Python or compiler may not start without it.
    if (const auto libraries = variable("LD_LIBRARY_PATH"))
      variables["LD_LIBRARY_PATH"] = *libraries;
  }
  for (const char* system : {"/usr/bin", "/bin"}) {
    std::erase(path, system);
    path.emplace_back(system);
  }
  variables["PATH"] = fmt::format("{}", fmt::join(path, ":"));
  return variables;
}

// The levels have had names since gcc 11.
std::string march_of(const Lock& lock) {
  if (lock.arch() == Arch::aarch64) return "armv8-a";
  const std::string level = lock.target.cpu.empty() ? "x86-64" : lock.target.cpu;
  const StringMap first_cpus{
      {"x86-64-v2", "nehalem"}, {"x86-64-v3", "haswell"}, {"x86-64-v4", "skylake-avx512"}};
  const auto gcc = lock.version_of("gcc");
  return gcc && gcc->part(0) < 11 && first_cpus.contains(level) ? first_cpus.at(level) : level;
}

}  // namespace

BuildEnvironment::BuildEnvironment(const Lock& lock, const Record& record,
                                   std::span<const env::Package> packages, const ObjectCache& cache,
                                   const SharedState& shared)
    : shared_(shared),
      package_(record.name),
      source_(record.is_editable() ? local_path(record, shared.context.fetch)
                                   : folder() / record.name),
      generation_(cache.generation()),
      log_(shared.context.store.cache_folder("logs") / (build_key(lock, record) + ".log")),
      site_(fmt::format("lib/python{}/site-packages", lock.version_of("python")->leading(2))),
      variables_(clean_variables(lock, own_folder())) {
  write_file(log_, "");
  // A site's Python and compilers may keep their parts anywhere.
  if (!lock.base.empty()) sandbox_.readable = sandbox::folders_beside_home();
  for (const Path& each : sandbox::foundations_of(lock, shared.context.fetch.project))
    sandbox_.readable.push_back(each);
  // The generation's files are the store's, by hard link.
  sandbox_.readable.push_back(generation_);
  sandbox_.writable = {folder(), cache.objects(), source_, log_};
  if (lock.base.empty()) variables_["PYTHONPYCACHEPREFIX"] = (own_folder() / "bytecode").native();
  Lock part = lock;
  part.packages.clear();
  for (const env::Package& package : packages) part.packages.push_back(*package.record);
  for (Record& each : part.packages) each.build_only = false;
  // A build may run on a node whose driver is older than the target's.
  part.least_driver.reset();
  std::vector<env::Package> installed(packages.begin(), packages.end());
  for (size_t i = 0; i < installed.size(); ++i) installed[i].record = &part.packages[i];
  Reporter quiet;
  env::materialize(part, installed, generation_, quiet);

  const Recipe& recipe = *record.recipe;
  const BuildSettings settings = lock.build_settings(record);
  values_ = {{"source", source_.native()},
             {"version", record.version.str()},
             {"jobs", std::to_string(usable_jobs(job_memory_of(recipe) << 30))}};
  enter_generation(part);
  describe_target(part, settings.cuda && compiles_with(lock, record, "nvcc"));
  wrap_compilers(cache, job_memory_of(recipe));
  variables_["ENVCTL_JOB_SOURCE_HASH"] = record.sha256;
  variables_["CARGO_BUILD_JOBS"] = values_["jobs"];
  variables_["MAX_JOBS"] = variables_["CMAKE_BUILD_PARALLEL_LEVEL"] = values_["jobs"];
  // A source comes without its history, from which these tools would take its version.
  if (!record.is_editable()) variables_["SETUPTOOLS_SCM_PRETEND_VERSION"] = values_["version"];
  for (const auto& [name, value] : recipe.variables) variables_[name] = fill(value);
  for (const auto& [name, value] : settings.variables) variables_[name] = fill(value);
}

Command BuildEnvironment::command(const Strings& argv) const {
  Command command{.argv = {(generation_ / std::string(launch::kRunLauncher)).native()},
                  .variables = variables_};
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  return command;
}

// Once the launcher's settings are among the variables, it leaves a recipe's changes to them alone.
void BuildEnvironment::enter_generation(const Lock& lock) {
  const std::string settings = output_of(command({"/usr/bin/env", "-0"}));
  for (const std::string_view setting : split(settings, '\0')) {
    const auto [name, value] = split_once(setting, "=");
    if (!name.empty()) variables_[std::string(name)] = value;
  }
  const std::string prefix = variables_[std::string(launch::kGenerationVariable)];
  values_["prefix"] = prefix;
  values_["site"] = prefix + "/" + site_;
  values_["python"] = fmt::format("{}/{}", prefix, launch::kPythonLauncher);
  if (lock.provider_of("gcc") == nullptr) variables_["CC"] = variables_["CXX"] = kNoCompiler;
  // The names that a linker looks for are only here; layout.toml tells users' own builds so too.
  variables_["CMAKE_LIBRARY_PATH"] = fmt::format("{}/{}", prefix, env::kLinkNamesFolder);
  if (variables_.contains("CUDA_HOME")) values_["toolkit"] = variables_["CUDA_HOME"];
}

void BuildEnvironment::describe_target(const Lock& lock, bool wants_cuda) {
  values_["cpu"] = march_of(lock);
  if (lock.provider_of("nvcc") == nullptr || lock.target.gpus.empty()) return;
  const std::vector<Gpu> gpus =
      nvcc_architectures(lock.target.gpus, output_of(command({"nvcc", "--list-gpu-code"})));
  // Never PTX, which an older driver could not read.
  values_["gencode-flags"] = spell_gpus(gpus, "-gencode=arch=compute_{0}{1},code=sm_{0}{1}", " ");
  values_["gpu-numbers"] = spell_gpus(gpus, "{0}{1}");
  variables_["CUDAARCHS"] = spell_gpus(gpus, "{0}{1}-real");
  variables_["TORCH_CUDA_ARCH_LIST"] = values_["torch-arch-list"] = spell_gpus(gpus, "{0}.{1}");
  if (!wants_cuda) return;
  variables_["ENVCTL_JOB_GPUS"] = values_["torch-arch-list"];
  variables_.merge(builtin_table("cuda.toml").string_map("gpu-switches"));
}

// nvcc is wrapped only where its path does not also say where the toolkit is.
void BuildEnvironment::wrap_compilers(const ObjectCache& cache, uint64_t job_memory) {
  for (const char* name : {"backend.py", "envctl_compile.py", "envctl_hooks.py"}) {
    write_file(generation_ / kScriptsFolder / name, embedded_text(build_scripts(), name));
  }
  const Path root = fs::canonical(folder());
  variables_.merge(Variables{{"ENVCTL_JOB_SERVER", shared_.jobs.socket().native()},
                             {"ENVCTL_JOB_PACKAGE", package_},
                             {"ENVCTL_JOB_MEMORY", std::to_string(job_memory)},
                             {"ENVCTL_JOB_ROOT", root.native()},
                             {"ENVCTL_JOB_SOURCE", fs::weakly_canonical(source_).native()},
                             {"CMAKE_EXPORT_COMPILE_COMMANDS", "ON"}});
  sandbox_.services = {shared_.jobs.socket().parent_path()};
  if (!shared_.compiler_cache.empty()) {
    variables_["ENVCTL_JOB_CACHE"] = shared_.compiler_cache.native();
    variables_.merge(cache.ccache_variables(root));
    sandbox_.readable.push_back(shared_.compiler_cache);
    sandbox_.readable.push_back(shared_.compiler_cache.parent_path().parent_path() / "lib");
  }

  for (const auto& [name, program] : {std::pair{"CC", "gcc"}, {"CXX", "g++"}}) {
    if (!variables_.contains(name) || variables_[name] == kNoCompiler) continue;
    wrapped_[script(program)] = variables_[name];
    variables_[name] = write_wrapper(program, shell_quote(variables_[name]));
  }
  if (variables_.contains("CXX")) values_["cxx"] = variables_["CXX"];
  if (variables_.contains("CUDACXX")) {
    wrapped_[script("nvcc")] = variables_["CUDACXX"];
    variables_["PYTORCH_NVCC"] = values_["nvcc"] =
        write_wrapper("nvcc", shell_quote(variables_["CUDACXX"]));
  }
  // These two are given the compiler as their first argument.
  variables_["CMAKE_CUDA_COMPILER_LAUNCHER"] = variables_["RUSTC_WRAPPER"] =
      write_wrapper("launch", "");
}

// The compilers that nvcc and rustc start are part of their job.
std::string BuildEnvironment::write_wrapper(const std::string& name,
                                            const std::string& compiler) const {
  write_file(generation_ / kScriptsFolder / name,
             fmt::format("#!/bin/sh\n"
                         "[ -z \"$ENVCTL_JOB_RUNNING\" ] || exec {0} \"$@\"\n"
                         "exec {1} -ISB {2} {0} \"$@\"\n",
                         compiler, shell_quote(values_.at("python")),
                         shell_quote(script("envctl_compile.py"))),
             0777);
  return script(name);
}

std::string BuildEnvironment::script(std::string_view name) const {
  return fmt::format("{}/{}/{}", prefix(), kScriptsFolder, name);
}

std::string BuildEnvironment::fill(std::string_view text) const {
  return fill_placeholders(text, [&](std::string_view name) {
    const auto found = values_.find(std::string(name));
    if (found != values_.end()) return found->second;
    throw Error("the recipe uses `{{{}}}`, and the lock has no compiler for that", name)
        .hint("add `{}` to its `depends`", name == "cxx" ? "cxx-compiler" : "cuda-compiler");
  });
}

Command BuildEnvironment::step_command(const Strings& argv, const std::string& within,
                                       const StringMap& variables) const {
  Command step = command(argv);
  step.folder = source_ / within;
  step.supervised = true;
  step.stop = shared_.stop;
  if (!is_folder(step.folder)) {
    throw Error("the source has no directory `{}`", within)
        .hint("check that it is the revision that the recipe is for, with its submodules");
  }
  for (const auto& [name, value] : variables) (*step.variables)[name] = fill(value);
  return step;
}

Outcome BuildEnvironment::try_run(const Strings& argv, const std::string& within,
                                  const StringMap& variables) const {
  return sandbox::run_confined(sandbox_, step_command(argv, within, variables));
}

void BuildEnvironment::run(std::string_view title, const Strings& argv, const std::string& within,
                           const StringMap& variables) const {
  Command command = step_command(argv, within, variables);
  command.log = log_;
  Strings words;
  std::ranges::transform(argv, std::back_inserter(words), shell_quote);
  write_all(
      open_file(log_, O_WRONLY | O_APPEND),
      fmt::format("\n$ cd {} && {}\n", shell_quote(command.folder.native()), fmt::join(words, " ")),
      log_);
  const uint64_t start = fs::file_size(log_);
  const Outcome outcome = sandbox::run_confined(sandbox_, command);
  if (outcome.ok()) return;
  const MappedFile output(log_);
  if (contains(output.bytes().substr(start), "Permission denied") ||
      contains(output.bytes().substr(start), "failed to map")) {
    require_programs_allowed(folder(), "set TMPDIR to a directory on another file system");
  }
  throw step_failure(within.empty() ? std::string(title) : fmt::format("{} in `{}`", title, within),
                     outcome.status,
                     replace_all(output.bytes().substr(start), source_.native() + "/", ""), log_);
}

}  // namespace envctl::build
