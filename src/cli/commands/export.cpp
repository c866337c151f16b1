#include "base/variables.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cluster/exports.hpp"
#include "launch/names.hpp"

namespace envctl::cli {
namespace {

using Exporter = std::string (*)(const cluster::Exported&);

cluster::Exported what_to_export(const Arguments& arguments) {
  const Path prefix = locate_prefix(arguments);
  const Path root = locate_generation(arguments);
  const env::Generation generation{root.filename().native(), root};
  const bool in_project = prefix.filename().native() == launch::kDefaultPrefix;
  const Path named = in_project ? prefix.parent_path() : prefix;
  return {.name = arguments.value("--name").value_or(named.filename().native()),
          .generation = generation,
          .lock = read_lock(generation.lock_file()),
          .programs = (arguments.has("--generation") ? root : prefix) / "bin",
          .project = in_project ? named : find_project().value_or(fs::current_path())};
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

int run_export(Exporter exporter, const Arguments& arguments, Console& console) {
  const cluster::Exported environment = what_to_export(arguments);
  const std::string text = exporter(environment);
  if (exporter == cluster::jupyter_kernel && environment.lock.provider_of("ipykernel") == nullptr)
    console.warn("the kernel needs ipykernel; run `envctl add ipykernel`");
  std::vector<Path> files;
  const std::string output = arguments.value("--output").value_or("-");
  if (output != "-") files.push_back(absolute_path(output));
  if (arguments.has("--install")) files.push_back(installed_kernel_file(environment.name));
  if (files.empty()) console.print(text);
  for (const Path& file : files) {
    if (contains(Strings{"envctl.toml", "envctl.lock"}, file.filename().native())) {
      throw Error("`{}` is one of a project's own files", file).hint("choose another name");
    }
    write_output(file, text);
    console.note(fmt::format("Wrote {}", file));
  }
  return kDone;
}

CommandSpec export_kind(const std::string& name, const std::string& summary, Exporter exporter,
                        std::string_view example, const std::vector<Option>& more = {}) {
  const std::vector<Option> options{
      prefix_option(),
      {"--generation", "NAME", "Export this generation, and stay on it"},
      {"--name", "NAME", "What to call it (default: the project directory's name)"},
      {"-o,--output", path_value("FILE"), "Write this file rather than standard output"}};
  return {.name = name,
          .summary = summary,
          .options = options + more,
          .examples = {fmt::format("envctl export {} {}", name, example)},
          .action = std::bind_front(run_export, exporter)};
}

}  // namespace

CommandSpec export_command() {
  return {.name = "export",
          .group = Group::cluster,
          .summary = "Write a module file, a Jupyter kernel, requirements.txt or an SBOM",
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
              export_kind("sbom", "Every locked package, as CycloneDX JSON",
                          cluster::cyclonedx_sbom, "-o sbom.cdx.json")}};
}

}  // namespace envctl::cli
