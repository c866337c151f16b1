#include "base/variables.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/reading.hpp"
#include "cli/syncing.hpp"
#include "cluster/exports.hpp"
#include "launch/project.hpp"
#include "ops/pylock.hpp"

namespace envctl::cli {
namespace {

using Exporter = std::string (*)(const cluster::Exported&);

cluster::Exported what_to_export(const Arguments& arguments, Console& console) {
  const Path prefix = locate_prefix(arguments);
  const env::Generation generation = locate_generation(arguments);
  const Path hidden = std::string(launch::hidden_folder_of(prefix.native()));
  const bool in_project = !hidden.empty();
  const Path named =
      in_project ? launch::project_around(prefix.native()).value_or(hidden.parent_path().native())
                 : prefix;
  const std::string ending = in_project && hidden != prefix ? "-" + prefix.filename().native() : "";
  const Lock lock = read_lock(generation.lock_file());
  const Path project = in_project ? named : find_project().value_or(fs::current_path());
  return {.name = arguments.value("--name").value_or(named.filename().native() + ending),
          .generation = generation,
          .lock = lock,
          .programs = (arguments.has("--generation") ? generation.root : prefix) / "bin",
          .project = project,
          .held = workspace_at(project, arguments, console).manifest_of(lock).names.held};
}

// Jupyter takes only these characters in a kernel's folder name.
Path installed_kernel_file(const std::string& name) {
  std::string folder = "envctl-" + lower(name);
  std::ranges::replace_if(
      folder,
      [](unsigned char each) { return std::isalnum(each) == 0 && each != '.' && each != '_'; },
      '-');
  const Path data =
      variable("XDG_DATA_HOME").value_or(variable("HOME").value_or(".") + "/.local/share");
  return Path(variable("JUPYTER_DATA_DIR").value_or((data / "jupyter").native())) / "kernels" /
         folder / "kernel.json";
}

std::vector<Path> output_files(const Arguments& arguments) {
  const std::string output = arguments.value("--output").value_or("-");
  return output == "-" ? std::vector<Path>() : std::vector{absolute_path(output)};
}

int deliver(const std::string& text, const std::vector<Path>& files, Console& console) {
  if (files.empty()) console.print(text);
  for (const Path& file : files) {
    if (glob_match_any(Strings{"envctl.toml", "envctl.lock", "envctl.*.lock"},
                       file.filename().native())) {
      throw Error("`{}` is one of a project's own files", file).hint("choose another name");
    }
    write_output(file, text);
    console.note(fmt::format("Wrote {}", file));
  }
  return kDone;
}

void warn_of_patches(const Lock& lock, Console& console) {
  for (const auto& [name, text] : lock.patches)
    console.warn(
        fmt::format("this format cannot say that {} is patched; pass its patch on too", name));
}

int run_export(Exporter exporter, const Arguments& arguments, Console& console) {
  const cluster::Exported environment = what_to_export(arguments, console);
  const std::string text = exporter(environment);
  if (exporter != cluster::jupyter_kernel && exporter != cluster::lmod_module &&
      exporter != cluster::tcl_module)
    warn_of_patches(environment.lock, console);
  if (exporter == cluster::jupyter_kernel && environment.lock.provider_of("ipykernel") == nullptr)
    console.warn("the kernel needs ipykernel; run `envctl add ipykernel`");
  std::vector<Path> files = output_files(arguments);
  if (arguments.has("--install")) files.push_back(installed_kernel_file(environment.name));
  return deliver(text, files, console);
}

// It needs only the lock, so no environment has to be made first.
int export_pylock(const Arguments& arguments, Console& console) {
  const std::vector<Path> files = output_files(arguments);
  const Path folder = files.empty() ? fs::current_path() : files.front().parent_path();
  warn_of_patches(newest_lock(arguments), console);
  return deliver(
      ops::format_pylock(any_workspace(arguments, console), newest_lock(arguments), folder), files,
      console);
}

Option output_option() {
  return {"-o,--output", path_value("FILE"), "Write this file rather than standard output"};
}

CommandSpec export_kind(const std::string& name, const std::string& summary, Exporter exporter,
                        std::string_view example, const std::vector<Option>& more = {}) {
  const std::vector<Option> options{
      env_option(),
      prefix_option(),
      {"--generation", "NAME", "Export this generation, and stay on it"},
      {"--name", "NAME", "What to call it (default: the project directory's name)"},
      output_option()};
  return {.name = name,
          .summary = summary,
          .options = options + more,
          .examples = {fmt::format("envctl export {} {}", name, example)},
          .action = std::bind_front(run_export, exporter)};
}

}  // namespace

CommandSpec export_command() {
  return {
      .name = "export",
      .group = Group::cluster,
      .summary = "Write a module file, a Jupyter kernel, requirements.txt, pylock.toml or an SBOM",
      .examples = {"envctl export lmod -o ~/modulefiles/train.lua",
                   "envctl export jupyter --install"},
      .subcommands = {
          export_kind("lmod", "A Lua module file for Lmod", cluster::lmod_module,
                      "-o ~/modulefiles/train.lua"),
          export_kind("tcl", "A Tcl module file for Environment Modules or Lmod",
                      cluster::tcl_module, "-o ~/modulefiles/train"),
          export_kind("jupyter", "A Jupyter kernel's kernel.json", cluster::jupyter_kernel,
                      "--install", {{"--install", "", "Put it among your own kernels"}}),
          export_kind("requirements", "The Python packages, pinned, as a requirements.txt",
                      cluster::requirements_file, "-o requirements.txt"),
          {.name = "pylock",
           .summary = "The Python packages, with their files and hashes, as a pylock.toml",
           .options = {env_option(), prefix_option(), generation_option(), output_option()},
           .examples = {"envctl export pylock -o pylock.toml"},
           .action = export_pylock},
          export_kind("sbom", "Every locked package, as CycloneDX JSON", cluster::cyclonedx_sbom,
                      "-o sbom.cdx.json")}};
}

}  // namespace envctl::cli
