// A generation's variables. Conda's activation scripts run once, here, and what they change is kept
// in the loader config, so that starting a program needs no shell.

#include <map>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/process.hpp"
#include "env/install_plan.hpp"
#include "launch/words.hpp"
#include "sandbox/sandbox.hpp"

namespace envctl::env {
namespace {

using Settings = std::map<std::string, launch::Setting>;

// The scripts see the generation under this name, which has no awkward character and is easy to
// find again in what they set.
constexpr std::string_view kScriptPrefix = "/proc/self/cwd";
constexpr std::string_view kScriptPath = "/usr/bin:/bin";

// Prints the variables before and after, each list ending in an empty entry. The first argument is
// the placeholder prefix, under which a script could find none of its files.
constexpr std::string_view kSourceScripts = R"(
show() { for _name in $(compgen -e); do printf '%s=%s\0' "$_name" "${!_name}"; done; printf '\0'; }
show
_placeholder=$1
shift
for _script in "$@"; do
  _text=$(<"./$_script")
  case $_text in
    *"$_placeholder"*) . /proc/self/fd/9 9<<<"${_text//"$_placeholder"/$CONDA_PREFIX}" ;;
    *) . "./$_script" ;;
  esac >&2
done
show
)";

std::string with_prefix_marked(std::string_view value) {
  return replace_all(replace_all(value, kScriptPrefix, "{prefix}"), store::kPlaceholderPrefix,
                     "{prefix}");
}

Strings activation_files(const Tree& tree, std::string_view folder, std::string_view ending) {
  Strings paths;
  for (const auto& [path, node] : tree.below(folder)) {
    const bool skipped = node.owner != nullptr && node.owner->layout.skip_activation;
    if (!skipped && path.ends_with(ending)) paths.push_back(path);
  }
  return paths;
}

// What the scripts change; unset if they did not run to their end.
std::optional<Variables> run_activation_scripts(const Strings& scripts, const Path& folder) {
  const Path bash = find_program("bash").value_or("/bin/bash");
  if (!is_file(bash)) return std::nullopt;
  Command command{.argv = {bash.native(), "--norc", "-c", std::string(kSourceScripts), "activate"},
                  .variables = Variables{{"CONDA_PREFIX", std::string(kScriptPrefix)},
                                         {"PATH", std::string(kScriptPath)}},
                  .folder = folder};
  command.argv.emplace_back(store::kPlaceholderPrefix);
  command.argv.insert(command.argv.end(), scripts.begin(), scripts.end());
  const std::string output = sandbox::run_confined({.readable = {folder}}, command).out;
  constexpr std::string_view kListEnd("\0\0", 2);
  const auto [first, second] = split_once(output, kListEnd);
  if (!second.ends_with(kListEnd)) return std::nullopt;
  const auto before = split(first, '\0');
  Variables changed;
  for (const std::string_view entry : split(second, '\0')) {
    if (!entry.empty() && !contains(before, entry)) changed.emplace(split_once(entry, "="));
  }
  return changed;
}

Variables activation_variables(InstallPlan& plan, const Path& folder, Reporter& reporter) {
  Variables variables;
  for (const std::string& path : activation_files(plan.tree, "etc/conda/env_vars.d", "")) {
    const Json values = parse_json(read_file(folder / path), path);
    for (const auto& [name, value] : values.items()) {
      if (value.is_string()) variables[name] = value.get<std::string>();
    }
  }
  const Strings scripts = activation_files(plan.tree, "etc/conda/activate.d", ".sh");
  if (scripts.empty()) return variables;
  sandbox::warn_if_unconfined("activation scripts", reporter);
  if (const auto changed = run_activation_scripts(scripts, folder)) {
    for (const auto& [name, value] : *changed) variables[name] = value;
  } else {
    plan.faults.push_back(fmt::format("cannot run {} with `bash`", fmt::join(scripts, ", ")));
  }
  return variables;
}

void add_own_folders(Strings& folders, std::string_view list) {
  for (const std::string_view entry : split(list, ':')) {
    constexpr std::string_view kMark = "{prefix}/";
    if (!entry.starts_with(kMark) || contains(folders, entry.substr(kMark.size()))) continue;
    folders.emplace_back(entry.substr(kMark.size()));
  }
}

void add_activation(InstallPlan& plan, const Variables& variables, Settings& settings) {
  for (const auto& [name, raw] : variables) {
    const std::string value = with_prefix_marked(raw);
    // Scripts also keep old values for a deactivation that never comes.
    const bool is_bookkeeping = name.starts_with('_') || name.starts_with("CONDA_") ||
                                name.ends_with("_BACKUP") || name.ends_with("PWD");
    if (name == "PATH") {
      add_own_folders(plan.config.program_folders, value);
    } else if (name == "LD_LIBRARY_PATH") {
      add_own_folders(plan.config.library_folders, value);
    } else if (!value.empty() && !is_bookkeeping && !name.starts_with("LD_")) {
      // An inherited path would lead into another installation; anything else is the user's choice.
      settings[name] = {name, value, contains(value, "{prefix}")};
    }
  }
}

// Where the base has a `{site}/…` that the generation lacks; else empty.
std::string place_in_base(const InstallPlan& plan, std::string_view value) {
  const auto [before, name] = split_once(value, "{site}/");
  if (!plan.base || !before.empty() || !plan.tree.below(plan.expand(value)).empty()) return "";
  for (const Path& site : plan.base->sites) {
    if (const Path place = site / std::string(name); is_folder(place)) return place.native();
  }
  return "";
}

void add_layout_variables(const InstallPlan& plan, bool forced, Settings& settings) {
  const bool has_toolkit = !plan.tree.below(kToolkitFolder).empty();
  for (const Package& package : plan.packages) {
    const Layout& layout = package.record->layout;
    for (const auto& [name, value] : forced ? layout.variables : layout.defaults) {
      if (std::string place = place_in_base(plan, value); !place.empty()) {
        settings[name] = {name, std::move(place), forced};
        continue;
      }
      if (contains(value, "{toolkit}") && !has_toolkit) continue;
      if (contains(value, "{site}") && package.record->source() == Source::base) continue;
      const std::string rooted = replace_all(replace_all(value, "{site}", "{prefix}/{site}"),
                                             "{toolkit}", "{prefix}/{toolkit}");
      settings[name] = {name, plan.expand(rooted), forced};
    }
  }
}

}  // namespace

void add_project_variables(InstallPlan& plan, StringMap variables) {
  const auto is_ready = [&](const auto& one) {
    return std::ranges::none_of(variables, [&](const auto& other) {
      return other.first != one.first &&
             (contains(one.second, "${" + other.first) || contains(one.second, "$" + other.first));
    });
  };
  while (!variables.empty()) {
    auto next = std::ranges::find_if(variables, is_ready);
    if (next == variables.end()) next = variables.begin();  // They use each other.
    plan.config.variables.push_back({next->first, next->second});
    variables.erase(next);
  }
}

void add_settings(InstallPlan& plan, const Path& folder, Reporter& reporter) {
  Settings settings;
  add_activation(plan, activation_variables(plan, folder, reporter), settings);
  add_layout_variables(plan, false, settings);
  add_layout_variables(plan, true, settings);
  for (auto& [name, setting] : settings) plan.config.settings.push_back(std::move(setting));
}

}  // namespace envctl::env
