#include "build/workshop.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.hpp"
#include "base/limits.hpp"
#include "base/lock.hpp"
#include "build/diagnose.hpp"
#include "build/gpus.hpp"
#include "build/source.hpp"
#include "launch/names.hpp"

namespace envctl::build {
namespace {

constexpr uint64_t kDefaultJobMemory = 2;
constexpr std::string_view kNoCompiler = "/nonexistent/no-compiler-in-the-lock";

// A killed envctl leaves its folder, with gigabytes of objects, so each folder names its owner.
void clear_abandoned_beside(const Path& work) {
  constexpr std::string_view kOwnerFolder = ".envctl/owner";
  write_file(work / std::string(kOwnerFolder) / owner_name(), "");
  for (const std::string& name : list_folder(work.parent_path())) {
    const Path other = work.parent_path() / name;
    struct stat status{};
    if (!name.starts_with("envctl-") || ::lstat(other.c_str(), &status) != 0) continue;
    const Path owners = other / std::string(kOwnerFolder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || !is_folder(owners)) continue;
    const Strings owner = list_folder(owners);
    if (!owner.empty() && is_abandoned(owners / owner.front(), std::chrono::days(7))) {
      remove_tree(other);
    }
  }
}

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
    if (record.source != Source::base) continue;
    if (!record.location.empty()) path.push_back(Path(record.location).parent_path().native());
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
  const std::string level = lock.target.cpu.empty() ? "x86-64" : lock.target.cpu;
  const StringMap first_cpus{
      {"x86-64-v2", "nehalem"}, {"x86-64-v3", "haswell"}, {"x86-64-v4", "skylake-avx512"}};
  const auto gcc = lock.version_of("gcc");
  return gcc && gcc->part(0) < 11 && first_cpus.contains(level) ? first_cpus.at(level) : level;
}

}  // namespace

Workshop::Workshop(const Lock& lock, const Record& record, std::span<const env::Package> packages,
                   const Context& context, Path log)
    : scratch_(context.store.scratch()),
      source_(record.editable ? local_path(record, context.fetch) : folder() / record.name),
      generation_(fs::canonical(scratch_.path()) / "env"),
      log_(std::move(log)),
      site_(fmt::format("lib/python{}/site-packages", lock.version_of("python")->leading(2))),
      variables_(clean_variables(lock, folder() / ".envctl")) {
  clear_abandoned_beside(folder());
  write_file(log_, "");
  // A site's Python and compilers may keep their parts anywhere.
  if (!lock.base.empty()) sandbox_.readable = host::folders_beside_home();
  for (const Path& each : host::foundations_of(lock, context.fetch.project))
    sandbox_.readable.push_back(each);
  sandbox_.writable = {folder(), scratch_.path(), source_, log_};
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
  const uint64_t memory = recipe.job_memory != 0 ? recipe.job_memory : kDefaultJobMemory;
  values_ = {{"source", source_.native()},
             {"version", record.version.str()},
             {"jobs", std::to_string(usable_jobs(memory << 30))}};
  enter_generation(part);
  describe_target(part);
  variables_["MAX_JOBS"] = variables_["CMAKE_BUILD_PARALLEL_LEVEL"] = values_["jobs"];
  // A source comes without its history, from which these tools would take its version.
  if (!record.editable) variables_["SETUPTOOLS_SCM_PRETEND_VERSION"] = values_["version"];
  for (const auto& [name, value] : recipe.variables) variables_[name] = fill(value);
}

std::string Workshop::ask(const Strings& argv) const {
  Command command{.argv = {(generation_ / std::string(launch::kRunLauncher)).native()},
                  .variables = variables_};
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  return output_of(command);
}

// Once the launcher's settings are among the variables, it leaves a recipe's changes to them alone.
void Workshop::enter_generation(const Lock& lock) {
  const std::string settings = ask({"/usr/bin/env", "-0"});
  for (const std::string_view setting : split(settings, '\0')) {
    const auto [name, value] = split_once(setting, "=");
    if (!name.empty()) variables_[std::string(name)] = value;
  }
  const std::string prefix = variables_[std::string(launch::kGenerationVariable)];
  values_["prefix"] = prefix;
  values_["site"] = prefix + "/" + site_;
  values_["python"] = fmt::format("{}/{}", prefix, launch::kPythonLauncher);
  if (lock.provider_of("gcc") == nullptr) variables_["CC"] = variables_["CXX"] = kNoCompiler;
  if (variables_.contains("CXX")) values_["cxx"] = variables_["CXX"];
  if (variables_.contains("CUDA_HOME")) values_["toolkit"] = variables_["CUDA_HOME"];
}

void Workshop::describe_target(const Lock& lock) {
  values_["cpu"] = march_of(lock);
  if (lock.provider_of("nvcc") == nullptr || lock.target.gpus.empty()) return;
  const std::vector<Gpu> gpus = lower_gpus(lock.target.gpus, ask({"nvcc", "--list-gpu-code"}));
  values_["gencode-flags"] = gencode_flags(gpus);
  values_["gpu-numbers"] = gpu_numbers(gpus);
  variables_["CUDAARCHS"] = replace_all(gpu_numbers(gpus), ";", "-real;") + "-real";
  variables_["TORCH_CUDA_ARCH_LIST"] = values_["torch-arch-list"] = torch_arch_list(gpus);
}

std::string Workshop::fill(std::string_view text) const {
  return fill_placeholders(text, [&](std::string_view name) {
    const auto found = values_.find(std::string(name));
    if (found != values_.end()) return found->second;
    throw Error("the recipe uses `{{{}}}`, and the lock has no compiler for that", name)
        .hint("add `{}` to its `depends`", name == "cxx" ? "cxx-compiler" : "cuda-compiler");
  });
}

void Workshop::run(std::string_view title, const Strings& argv, const std::string& within,
                   const StringMap& variables) const {
  Command command{.argv = {(generation_ / std::string(launch::kRunLauncher)).native()},
                  .variables = variables_,
                  .folder = source_ / within,
                  .log = log_};
  if (!is_folder(command.folder)) {
    throw Error("the source has no folder `{}`", within)
        .hint("check that it is the revision that the recipe is for, with its submodules");
  }
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  for (const auto& [name, value] : variables) (*command.variables)[name] = fill(value);

  Strings words;
  std::ranges::transform(argv, std::back_inserter(words), shell_quote);
  write_all(
      open_file(log_, O_WRONLY | O_APPEND),
      fmt::format("\n$ cd {} && {}\n", shell_quote(command.folder.native()), fmt::join(words, " ")),
      log_);
  const uint64_t start = fs::file_size(log_);
  const Outcome outcome = host::run_confined(sandbox_, command);
  if (outcome.ok()) return;
  const MappedFile output(log_);
  throw step_failure(within.empty() ? std::string(title) : fmt::format("{} in `{}`", title, within),
                     outcome.status,
                     replace_all(output.bytes().substr(start), source_.native() + "/", ""), log_);
}

}  // namespace envctl::build
