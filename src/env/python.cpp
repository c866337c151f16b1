#include "base/embedded.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "env/entry_points.hpp"
#include "env/install_plan.hpp"
#include "launch/names.hpp"
#include "launch/startup.hpp"
#include "launch/words.hpp"
#include "manifest/import_facts.hpp"

namespace envctl {
std::span<const EmbeddedFile> python_support_files();
std::span<const EmbeddedFile> startup_files();
}  // namespace envctl

namespace envctl::env {
namespace {

constexpr std::string_view kExternallyManaged =
    "[externally-managed]\n"
    "Error=envctl manages this environment. Add a package with `envctl add NAME`.\n";

// Prints unchecked bytecode for each file named, each after its length and a line break.
constexpr std::string_view kCompiler = R"(
import marshal, os, sys
from _frozen_importlib_external import MAGIC_NUMBER
for path in sys.argv[1:]:
    with open(path, "rb") as source:
        code = marshal.dumps(compile(source.read(), os.path.basename(path), "exec"))
    sys.stdout.buffer.write(b"%d\n" % (16 + len(code)) + MAGIC_NUMBER + b"\1" + bytes(11) + code)
)";

std::string python_bytes_literal(std::string_view text) {
  std::string literal = "b'";
  for (const unsigned char each : text) {
    const bool plain = each >= ' ' && each < 0x7f && each != '\'' && each != '\\';
    literal += plain ? std::string(1, static_cast<char>(each)) : fmt::format("\\x{:02x}", each);
  }
  return literal + "'";
}

std::string compiled_packages(const Tree& tree) {
  std::string names;
  for (const auto& [path, node] : tree.nodes()) {
    if (!path.ends_with(".so") || !launch::name_of(path).starts_with("__init__.")) continue;
    names += fmt::format("{}/", launch::name_of(launch::folder_of(path)));
  }
  return names;
}

std::string relocated_sources(const InstallPlan& plan) {
  std::string paths;
  if (plan.prefixed.empty()) return paths;
  for (const auto& [path, node] : plan.tree.nodes()) {
    if (plan.is_relocated_source(path, node)) paths += fmt::format("/{}\n", path);
  }
  return paths;
}

// In the standard library, the support also serves venvs made from the generation.
StringMap support_sources(const InstallPlan& plan) {
  StringMap sources;
  if (plan.python.empty()) return sources;
  const bool has_editable = !list_editable_folders(plan.packages).empty();
  for (const EmbeddedFile& file : python_support_files()) {
    if (plan.base && file.name == std::string_view("sitecustomize.py")) continue;
    if (!has_editable && file.name == std::string_view("_envctl_editable.py")) continue;
    const std::string folder = plan.base ? plan.site() : plan.standard_library();
    sources[joined(folder, file.name)] = file.bytes();
  }
  return sources;
}

// The base's commands, such as torchrun, must start our Python, or they would not see our packages.
void add_base_entry_points(Tree& tree, const Path& site) {
  for (const std::string& name : list_folder(site)) {
    if (!name.ends_with(".dist-info") && !name.ends_with(".egg-info")) continue;
    try {
      const auto text = read_file_if_exists(site / name / "entry_points.txt");
      for (const EntryPoint& entry : parse_entry_points(text.value_or(""))) {
        tree.add_if_free(entry.path(), entry.script(nullptr));
      }
    } catch (const Error&) {
      continue;  // The base is not ours to find fault with.
    }
  }
}

// Returns the lines of a .pth file that make the base's packages visible.
std::string build_on_base(InstallPlan& plan) {
  const host::Python& base = *plan.base;
  const Path program = fs::canonical(base.base_executable);
  for (const std::string& version : {std::string(), std::string("3"), plan.python}) {
    const std::string name = "bin/python" + version;
    plan.tree.add(name, Node::launcher(nullptr));
    plan.config.programs.push_back({name, launch::Program::Kind::python, program.native()});
  }
  // Makefiles ask it for the ending of an extension, and PATH may have another Python's or none.
  const Path config = program.parent_path() / fmt::format("python{}-config", plan.python);
  if (is_file(config)) {
    plan.tree.add_if_free("bin/python3-config",
                          Node::text(nullptr, fmt::format("#!/bin/sh\nexec {} \"$@\"\n",
                                                          shell_quote(config.native()))));
  }
  plan.tree.add("pyvenv.cfg",
                Node::written(nullptr, fmt::format("home = {}\ninclude-system-site-packages = "
                                                   "false\nversion = {}\n",
                                                   program.parent_path(), base.version.str())));
  // A module's Python may find its libpython only through LD_LIBRARY_PATH, which `env -i` takes
  // away.
  const Path lib = base.base_prefix / "lib";
  if (base.base_prefix != "/usr" && is_file(lib / fmt::format("libpython{}.so.1.0", plan.python))) {
    plan.config.library_folders.push_back(lib.native());
  }
  std::string lines;
  for (const Path& site : base.sites) {
    add_base_entry_points(plan.tree, site);
    // The bare path is for tools that read .pth files without running them. Python before 3.13
    // reads these files in the locale's encoding.
    const std::string literal = python_bytes_literal(site.native());
    if (!contains(literal, "\\")) lines += site.native() + "\n";
    lines += fmt::format("import os, site; site.addsitedir(os.fsdecode({}))\n", literal);
  }
  return lines;
}

}  // namespace

void add_python_support(InstallPlan& plan) {
  if (plan.python.empty()) return;
  Tree& tree = plan.tree;
  const StringMap facts{
      {"COMPILED_PACKAGES = ", compiled_packages(tree)},
      {"RELOCATED_SOURCES = ", relocated_sources(plan)},
      {"BASE_SITES = ", plan.base ? fmt::to_string(fmt::join(plan.base->sites, "\n")) : ""},
      {"SCANNERS = ", fmt::to_string(fmt::join(import_facts().scanners, "\n"))}};
  for (auto [path, text] : support_sources(plan)) {
    for (const auto& [name, value] : facts) {
      text = replace_all(text, name + "b\"\"", name + python_bytes_literal(value));
    }
    tree.add(path, Node::written(nullptr, text));
  }
  tree.add(std::string(launch::kStartupLibrary),
           Node::written(nullptr, std::string(startup_files().front().bytes())));
  const std::string base_lines = plan.base ? build_on_base(plan) : "";
  tree.add(joined(plan.site(), "_envctl.pth"),
           Node::written(nullptr, "import _envctl\n" + base_lines));
  if (std::string editable = list_editable_folders(plan.packages); !editable.empty()) {
    tree.add(std::string(launch::kEditableFile), Node::written(nullptr, std::move(editable)));
    // Python reads these files in the order of their names.
    tree.add(joined(plan.site(), "0_envctl_editable.pth"),
             Node::written(nullptr, "import _envctl_editable\n"));
  }
  tree.add(joined(plan.standard_library(), "EXTERNALLY-MANAGED"),
           Node::written(nullptr, std::string(kExternallyManaged)));
}

StringMap compile_python_support(const InstallPlan& plan, const Path& folder) {
  const StringMap sources = support_sources(plan);
  if (plan.config.find_program(launch::kPythonLauncher) == nullptr) return {};
  Command command{.argv = {(folder / std::string(launch::kPythonLauncher)).native(), "-ISBc",
                           std::string(kCompiler)},
                  .variables = current_variables(),
                  .folder = folder};
  (*command.variables)[std::string(launch::kIgnoreDriverVariable)] = "1";
  for (const auto& [path, text] : sources) command.argv.push_back(path);
  // Python may be unable to start on this node. It does without the bytecode, and `check` says why.
  const Outcome outcome = run(command);
  if (!outcome.ok()) return {};

  StringMap compiled;
  std::string_view output = outcome.out;
  for (const auto& [path, text] : sources) {
    const auto [length, rest] = split_once(output, "\n");
    const std::optional<uint64_t> size = parse_number(length);
    if (!size || *size > rest.size()) return {};
    compiled[fmt::format("{}/__pycache__/{}.cpython-{}.pyc", launch::folder_of(path),
                         Path(path).stem(), replace_all(plan.python, ".", ""))] =
        rest.substr(0, *size);
    output = rest.substr(*size);
  }
  return compiled;
}

}  // namespace envctl::env
