#include "launch/plan.hpp"

#include <algorithm>

#include "launch/activation.hpp"
#include "launch/binary.hpp"
#include "launch/cpu.hpp"
#include "launch/node.hpp"
#include "launch/project.hpp"
#include "launch/project_variables.hpp"
#include "launch/system.hpp"

namespace envctl::launch {
namespace {

constexpr std::string_view kRepairHint = "run `envctl verify --repair`";

void refuse(Plan& plan, std::initializer_list<std::string_view> why, std::string_view hint) {
  if (!plan.refusal.empty()) return;
  plan.refusal = concat(why);
  plan.hint = hint;
}

// The host's libraries need a glibc at least as new as the host's, so the private one is used only
// where it is both needed and newer.
void choose_loader(const Start& start, const Config& config, Plan& plan) {
  const Binary program(plan.program);
  if (!program) return refuse(plan, {"cannot start `", plan.program, "`"}, kRepairHint);
  plan.loader = program.interpreter();
  if (plan.loader.empty()) return;
  const LoaderFacts host = examine_loader(plan.loader);
  const bool too_old = !host.version.empty() && is_older(host.version, config.least_glibc);
  plan.mask_hwcaps = host.has_hwcaps_mask;
  if (host.has_options && !too_old) return;

  const bool has_newer =
      !config.glibc_folder.empty() && is_older(host.version, config.glibc_version);
  if (has_newer && cpu_runs_private_glibc()) {
    plan.loader = resolve(start.root, concat({config.glibc_folder, "/", machine::kLoaderFile}));
    plan.private_glibc = plan.mask_hwcaps = true;
    return;
  }
  const std::string_view hint =
      has_newer ? "the environment's own glibc needs a CPU with AVX2; use a newer node"
                : "create the environment with conda-forge's Python, which brings its own glibc, "
                  "and `--glibc` set to this node's";
  if (too_old) {
    refuse(
        plan,
        {"this node has glibc ", host.version, ", and the environment needs ", config.least_glibc},
        hint);
  }
  refuse(plan,
         {"this node's dynamic loader `", plan.loader,
          host.present ? "` lacks `--argv0` and `--preload`, which came with glibc 2.33"
                       : "` is missing"},
         hint);
}

// The private glibc's copies of LOCPATH and GCONV_PATH are renamed, so that host programs, which
// inherit them, pay no heed. It carries only C.UTF-8, which stands in for the user's locales.
void add_glibc_settings(const Start& start, const Config& config, std::vector<Setting>& settings) {
  const std::string folder = "{prefix}/" + config.glibc_folder;
  std::string locales = folder + "/locale";
  if (!start.scratch.empty()) {
    const std::string links = concat({start.scratch, "/locale-", digest(start.root)});
    sys::make_folder(links);
    for (const std::string& entry : start.variables.entries()) {
      if (!entry.starts_with("LANG=") && !entry.starts_with("LC_")) continue;
      const std::string name = entry.substr(entry.find('=') + 1);
      if (has(name, "/") || !(name.ends_with(".UTF-8") || name.ends_with(".utf8"))) continue;
      sys::make_link(resolve(start.root, config.glibc_folder + "/locale/C.utf8"),
                     concat({links, "/", name}));
    }
    locales += ":" + links;
  }
  settings.push_back({"ECLPATH", locales, true});
  settings.push_back({"ECGCV_PATH", folder + "/gconv", true});
}

// Returns the folder that stands for the driver.
std::string choose_driver(const Start& start, const Config& config, const Words& user_folders,
                          Plan& plan) {
  plan.driver = find_driver(user_folders, start.host);
  if (plan.driver.library.empty()) {
    if (!plan.driver.rejected.empty()) {
      plan.library_path.push_back(resolve(start.root, kNoDriverFolder));
    }
    return "";
  }
  const auto add = [&](std::ptrdiff_t at) {
    std::string folder = driver_links(plan.driver, start.scratch);
    if (folder.empty()) folder = plan.driver.folder();
    plan.library_path.insert(plan.library_path.begin() + at, folder);
    return folder;
  };
  const std::ptrdiff_t place = std::ssize(plan.library_path);
  const std::string own = plan.driver.library;
  // The node's own stays behind cuda-compat, which has no management library.
  std::string folder = add(place);
  if (!config.compat_folder.empty()) {
    prefer_compat(plan.driver, resolve(start.root, config.compat_folder), config.compat_branches);
  }
  return plan.driver.library == own ? folder : add(place);
}

void require_driver(const Start& start, const Config& config, Plan& plan) {
  const Driver& driver = plan.driver;
  const std::string& version = driver.version.empty() ? driver.kernel_version : driver.version;
  if (version.empty() || !is_older(version, config.least_driver)) return;
  if (!plan.variables.get(kIgnoreDriverVariable).empty()) return;
  // On a node with no GPU, a forgotten copy of libcuda stops nothing.
  if (driver.kernel_version.empty() && !sys::exists("/dev/nvidiactl")) return;
  refuse(plan,
         {"this node has NVIDIA driver ", version, ", and the environment needs ",
          config.least_driver, " or newer"},
         concat({"run `", command_for("create", folder_of(start.root)), " --driver ", version,
                 "`, or set ", kIgnoreDriverVariable, "=1 for work that needs no GPU"}));
}

// The loader only warns of a missing preload, and a job without its shim may compute nonsense.
void require_preloads(const Words& folders, Plan& plan) {
  for (const std::string& name : plan.preload) {
    const auto holds = [&](const std::string& folder) {
      return static_cast<bool>(Binary(concat({folder, "/", name})));
    };
    if (std::ranges::any_of(folders, holds)) continue;
    refuse(plan, {"`", name, "` must be preloaded, and is missing or damaged"}, kRepairHint);
  }
}

}  // namespace

std::string resolve(const std::string& root, std::string_view path) {
  return path.starts_with('/') ? std::string(path) : concat({root, "/", path});
}

Start Start::here(const std::string& root, const Config& config, Environment variables) {
  const std::string warnings = set_project_variables(variables, config.variables, root);
  if (!warnings.empty()) sys::call(SYS_write, 2, warnings.data(), warnings.size());
  std::string scratch = scratch_folder(variables);
  return {.root = root, .variables = std::move(variables), .scratch = std::move(scratch)};
}

std::string Start::jit_cache(const Config& config) const {
  return scratch.empty() ? "" : concat({scratch, "/jit-", config.lock_digest, "-", cpu_digest()});
}

Plan make_plan(const Start& start, const Config& config, const Program* program) {
  Plan plan{.variables = start.variables, .alias = plain_alias(start.root, start.scratch)};
  Places places{.prefix = plan.alias, .cache = start.jit_cache(config)};
  std::vector<Setting> settings = config.settings;
  if (program != nullptr) {
    plan.program = resolve(start.root, program->target);
    choose_loader(start, config, plan);
    settings.insert(settings.end(), program->settings.begin(), program->settings.end());
    drop_rival_preloads(plan.variables, start.root);
  }
  if (plan.private_glibc) {
    plan.library_path.push_back(resolve(start.root, config.glibc_folder));
    add_glibc_settings(start, config, settings);
  }
  for (const std::string& folder : config.library_folders) {
    plan.library_path.push_back(resolve(start.root, folder));
  }
  const bool is_python = program != nullptr && program->kind == Program::Kind::python;
  if (is_python) {
    plan.preload = config.preload;
    require_preloads(plan.library_path, plan);
    drop_foreign_python(plan.variables, start.root);
  }

  const Words user_folders = fields(start.variables.get("LD_LIBRARY_PATH"), ":;");
  if (config.uses_gpu) places.driver = choose_driver(start, config, user_folders, plan);
  if (is_python) require_driver(start, config, plan);
  if (!places.driver.empty()) settings.push_back({"ENVCTL_DRIVER", "{driver}", true});
  plan.library_path.insert(plan.library_path.end(), user_folders.begin(), user_folders.end());
  std::erase_if(settings, [&](const Setting& each) {
    return start.variables.has(each.name) &&
           std::ranges::count(config.variables, each.name, &Setting::name) != 0;
  });
  activate(plan.variables, config.program_folders, settings, places);
  return plan;
}

}  // namespace envctl::launch
