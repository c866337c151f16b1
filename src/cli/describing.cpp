#include "cli/describing.hpp"

#include <array>

#include "base/files.hpp"
#include "cli/locate.hpp"
#include "cli/options.hpp"
#include "cli/syncing.hpp"

namespace envctl::cli {
namespace {

bool asks_for_packages(const Arguments& arguments) {
  constexpr std::array kOptions{"--profile", "--base",  "--requirements", "--editable",
                                "--python",  "--group", "--extra",        "--from"};
  return !arguments.operands.empty() ||
         std::ranges::any_of(kOptions, [&](const char* option) { return arguments.has(option); });
}

// The nearest project, else a new one here.
Path project_folder(const Arguments& arguments, Console& console) {
  if (const auto nearest = find_project()) {
    if (*nearest != fs::current_path())
      console.note(fmt::format("Using the project in {}", *nearest));
    return *nearest;
  }
  if (!asks_for_packages(arguments)) {
    throw Error("there is no envctl.toml here or above, and nothing is asked for")
        .hint("name a profile or packages, as in `envctl create --profile cpu`")
        .usage();
  }
  return fs::current_path();
}

// `--gpu A100 H100` would otherwise install a stranger's package of that name.
void refuse_gpus_as_packages(const Arguments& arguments) {
  for (const std::string& word : arguments.has("--gpu") ? arguments.operands : Strings()) {
    const bool is_model =
        word.find_first_of("-_") == std::string::npos && is_data_centre_gpu(word).has_value();
    if (!is_model && !word.starts_with("sm_")) continue;
    throw Error("`{}` is a GPU name, not a package", word)
        .hint("put commas between GPUs: `--gpu {},{}`", *arguments.value("--gpu"), word)
        .usage();
  }
}

// Leaves an equal value as the user spelled it.
void state_target(TomlEditor& editor, const Target& old, const Target& stated, bool whole) {
  const auto put = [&](const char* key, const std::string& was, const std::string& is,
                       bool applies) {
    if (!applies || was == is) return;
    is.empty() ? editor.erase("target", key) : editor.set("target", key, is);
  };
  const auto list = [](Strings items) {
    for (std::string& item : items) item = toml_string(item);
    return items.empty() ? "" : fmt::format("[{}]", fmt::join(items, ", "));
  };
  const auto text = [](const std::optional<Version>& v) { return v ? toml_string(v->str()) : ""; };
  const auto level = [](const std::string& cpu) { return cpu.empty() ? "" : toml_string(cpu); };
  // H100 and GH200 have one compute capability.
  const bool new_gpus =
      !stated.gpus.empty() && (stated.gpus != old.gpus || gpu_with_arm_cpu({}, stated.gpu_models) !=
                                                              gpu_with_arm_cpu({}, old.gpu_models));
  put("gpus", list(to_strings(old.gpus)), list(to_strings(stated.gpus)), new_gpus);
  put("gpu-models", list(old.gpu_models), list(stated.gpu_models), new_gpus);
  const auto arch = [](std::optional<Arch> each) {
    return each ? toml_string(names_of(*each).name) : "";
  };
  const bool new_arch = stated.implied_arch() && stated.implied_arch() != old.implied_arch();
  put("arch", arch(old.arch), arch(stated.arch), new_arch);
  put("driver", text(old.driver), text(stated.driver), whole || stated.driver);
  put("glibc", text(old.glibc), text(stated.glibc), whole || stated.glibc);
  put("cpu", level(old.cpu), level(stated.cpu), whole || new_arch || !stated.cpu.empty());
}

void state_places(TomlEditor& editor, const Project& old, const Arguments& arguments,
                  const ops::Workspace& workspace) {
  if (const auto base = arguments.value("--base")) {
    // A bare name stays one, so that the project follows whichever module is loaded.
    const std::string place = contains(*base, "/") ? workspace.portable_path(*base) : *base;
    if (place != old.base) editor.set("", "base", toml_string(place));
  }
  for (const std::string& folder : arguments.values("--manifest")) {
    editor.put_item("manifests", workspace.portable_path(folder), [&](const std::string& other) {
      return workspace.resolve(other) == absolute_path(folder);
    });
  }
  for (const std::string& source : arguments.values("--source")) {
    const auto [name, folder] = split_once(source, "=");
    if (name.empty() || folder.empty()) {
      throw Error("`--source {}` is not NAME=DIR", source)
          .hint("write `--source msamp=../MS-AMP`")
          .usage();
    }
    editor.set("sources", Requirement::parse(name).name,
               toml_string(workspace.portable_path(std::string(folder))));
  }
}

}  // namespace

std::vector<Option> description_options() {
  const std::vector<Option> own{
      {"--profile", "NAME", "A curated stack; `envctl profiles` lists them"},
      {"--from", path_value("PYTHON"),
       "Take the packages of an existing venv or conda environment"},
      {"--base", path_value("PYTHON"), "Build on an existing installation, whose torch is kept"},
      {"--source", "NAME=DIR", "Build a package from this checkout", true},
      manifest_option()};
  return own + package_options() + target_options();
}

int describe_and_sync(ops::SyncRequest request, const Arguments& arguments, Console& console) {
  refuse_gpus_as_packages(arguments);
  const ops::Workspace workspace =
      workspace_at(project_folder(arguments, console), arguments, console);
  // Its manifests may know the GPU that is named.
  if (is_file(workspace.project_file()))
    parse_project(read_text(workspace.project_file()), workspace.project_file());
  const Target stated = stated_target(arguments);
  request.locked = arguments.has("--locked");
  request.edit = [&](TomlEditor& editor) {
    // A name that comes with nothing else is more likely a misspelling than a new environment.
    if (arguments.has("--env") && (asks_for_packages(arguments) || stated != Target()))
      editor.add_scope();
    const Project old = workspace.parse(editor.text());
    if (const auto profile = arguments.value("--profile");
        profile && normalize_name(*profile) != old.profile) {
      editor.set("", "profile", toml_string(normalize_name(*profile)));
    }
    state_places(editor, old, arguments, workspace);
    state_target(editor, old.target, stated, arguments.has("--target"));
  };
  return add_and_report(workspace, request, arguments, console);
}

}  // namespace envctl::cli
