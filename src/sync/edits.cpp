#include "sync/edits.hpp"

#include "spec/cuda.hpp"
#include "sync/followed_edits.hpp"

namespace envctl::sync {
namespace {

constexpr std::string_view kNewProject =
    "# What this project needs. After an edit, run `envctl create`.\n"
    "format = 1\n";

// Leaves an equal value as the user spelled it.
void state_target(TomlEditor& editor, const Target& old, const Target& stated, bool whole) {
  const auto put = [&](const char* key, const std::string& was, const std::string& is,
                       bool applies) {
    if (!applies || was == is) return;
    is.empty() ? editor.erase("target", key) : editor.set("target", key, is);
  };
  const auto list = [](const Strings& items) { return items.empty() ? "" : toml_strings(items); };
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

void state_places(const Workspace& workspace, TomlEditor& editor, const Project& old,
                  const Settings& settings) {
  if (const auto& base = settings.base) {
    // A bare name stays one, so that the project follows whichever module is loaded.
    const std::string place = contains(*base, "/") ? workspace.portable_path(*base) : *base;
    if (place != old.base) editor.set("", "base", toml_string(place));
  }
  for (const std::string& folder : settings.manifests) {
    editor.put_item("manifests", workspace.portable_path(folder), [&](const std::string& other) {
      return workspace.resolve(other) == absolute_path(folder);
    });
  }
  for (const std::string& file : settings.programs) {
    if (!is_file(file) || !contains(Strings{"", ".py"}, Path(file).extension().native()))
      throw Error("`{}` {}", file, fs::exists(file) ? "is not a Python file" : "does not exist")
          .hint("name the program that you will run, as in `--for train.py`");
    editor.put_item("programs", workspace.portable_path(file), [&](const std::string& other) {
      return absolute_path(workspace.resolve(other)) == absolute_path(file);
    });
  }
  for (const auto& [name, folder] : settings.sources)
    editor.set("sources", name, toml_string(workspace.portable_path(folder)));
}

// A `remove` that was killed has left the locks of other environments as they were.
bool is_half_removed(const Workspace& workspace, const Project& project, const std::string& name) {
  return std::ranges::any_of(project.environments, [&](const std::string& environment) {
    const Workspace other = workspace.of_environment(environment);
    const auto asks_for_it = [&](const Request& request) {
      return contains(request.requirements(), name, &Requirement::name);
    };
    return is_file(other.lock_file()) && asks_for_it(read_lock(other.lock_file()).request) &&
           !asks_for_it(other.parse(read_file(other.project_file())).request());
  });
}

void withdraw(const Workspace& workspace, TomlEditor& editor, const std::string& name) {
  const Project project = workspace.parse(editor.text());
  if (editor.remove_items("packages", is_named(name)) > 0) {
    editor.remove_items("editable", is_named(name));
    editor.erase("sources", name);
    editor.erase("hashes", name);
    return;
  }
  if (contains(project.packages, name, &Requirement::name)) {
    throw Error("`{}` is a package of the top level, which every environment has", name)
        .hint("remove it with `--env default`, and add it to the environments that need it");
  }
  if (is_half_removed(workspace, project, name)) return;
  Error error("`{}` is not among the packages of `{}`", name, workspace.project_file());
  if (is_file(workspace.lock_file()) && read_lock(workspace.lock_file()).provider_of(name)) {
    throw std::move(error).hint("something else needs it; `envctl why {}` says what", name);
  }
  Strings names;
  for (const Requirement& each : project.packages) names.push_back(each.name);
  if (const auto near = closest(name, names))
    throw std::move(error).hint("did you mean `{}`?", *near);
  throw std::move(error).hint("`envctl list` shows what is installed");
}

}  // namespace

TomlEditor editor_of(const Workspace& workspace, const std::string& text) {
  TomlEditor::Scope scope{.additive = {"packages", "variables", "hashes", "patches"}};
  if (!workspace.environment().empty()) scope.path = {"environments", workspace.environment()};
  return {text, workspace.project_file().native(), scope};
}

Edited edit_project(const Workspace& workspace, const std::optional<std::string>& bytes,
                    const Settings& settings, const Additions& additions) {
  const std::string old = bytes.value_or(std::string(kNewProject));
  const std::string decoded = decode_text(old);
  TomlEditor editor = editor_of(workspace, decoded);
  if (settings.may_be_new) editor.add_scope();
  const Project before = workspace.parse(editor.text());
  if (settings.profile && *settings.profile != before.profile)
    editor.set("", "profile", toml_string(*settings.profile));
  state_places(workspace, editor, before, settings);
  state_target(editor, before.target, settings.target, settings.is_whole_target);
  for (const std::string& name : settings.removed) withdraw(workspace, editor, name);
  if (settings.lists) {
    take_lists(workspace, editor, *settings.lists, additions);
  } else {
    add_to_project(workspace, editor, additions);
  }
  for (const Requirement& range : settings.overrides)
    editor.put_item("overrides", range.str(), is_named(range.name));
  for (const auto& [key, hashes] : settings.hashes) editor.set("hashes", key, toml_strings(hashes));
  for (const auto& [name, file] : settings.patches)
    file.empty() && workspace.environment().empty()
        ? editor.erase("patches", name)
        : editor.set("patches", name, toml_string(file));
  if (settings.exclude_newer) editor.set("", "exclude-newer", toml_string(*settings.exclude_newer));

  // An unedited file keeps its very bytes, and an edited one its line ends.
  const std::string text = editor.text();
  if (text == decoded) return {old, before};
  return {contains(old, "\r\n") ? replace_all(text, "\n", "\r\n") : text, workspace.parse(text)};
}

}  // namespace envctl::sync
