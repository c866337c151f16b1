#include "manifest/recipe.hpp"

#include <array>

#include "base/files.hpp"
#include "spec/requirement.hpp"

namespace envctl {
namespace {

constexpr std::array<std::string_view, 4> kStepKinds{"wheel", "make", "cmake", "command"};

const Strings& placeholder_names() {
  static const Strings names{"prefix",          "site",          "toolkit", "python", "source",
                             "version",         "jobs",          "cpu",     "cxx",    "gpu-numbers",
                             "torch-arch-list", "gencode-flags", "nvcc"};
  return names;
}

// Calls `visit(at, name)` for each `{name}` that no dollar precedes.
void for_each_brace(std::string_view text,
                    const std::function<void(size_t, std::string_view)>& visit) {
  for (size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_", at + 1);
    if (end == std::string_view::npos || text[end] != '}' || end == at + 1) continue;
    if (at == 0 || text[at - 1] != '$') visit(at, text.substr(at + 1, end - at - 1));
  }
}

// Not for patches, whose code has braces of its own.
void require_known_placeholders(const Toml& table, std::string_view text) {
  for_each_brace(text, [&](size_t, std::string_view name) {
    if (contains(placeholder_names(), name)) return;
    throw table.error(fmt::format("unknown placeholder `{{{}}}`", name))
        .hint("the placeholders are {}", fmt::join(placeholder_names(), ", "));
  });
}

StringMap read_templates(const Toml& table, std::string_view key) {
  StringMap values = table.string_map(key);
  for (const auto& [name, value] : values) require_known_placeholders(table.at(key), value);
  return values;
}

// A lock may come from anyone, and these paths are written to.
std::string read_inner_path(const Toml& value) {
  std::string_view path = value.text();
  if (path.starts_with("./")) path.remove_prefix(2);
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path == ".") return "";
  if (!path.empty() && !is_contained(path)) {
    throw value.error(fmt::format("`{}` must be a relative path with no `..`", value.key()))
        .hint("write it from the top of the {}", value.key() == "to" ? "environment" : "source");
  }
  return std::string(path);
}

Recipe::Patch read_patch(const Toml& table) {
  table.allow_only({"files", "from", "to", "optional"});
  if (table.at("from").text().empty()) {
    throw table.error("`from` is empty").hint("give the exact text to replace");
  }
  return {read_inner_path(table.at("files")), table.text("from"), table.text("to"),
          table.boolean("optional")};
}

Recipe::Step::Kind read_step_kind(const Toml& table) {
  const Toml* value = table.find("kind");
  if (value == nullptr) return Recipe::Step::Kind::wheel;
  const auto* found = std::ranges::find(kStepKinds, lower(value->text()));
  if (found == kStepKinds.end()) {
    throw value->error(fmt::format("unknown kind of step `{}`", value->text()))
        .hint("write one of: {}", fmt::join(kStepKinds, ", "));
  }
  return static_cast<Recipe::Step::Kind>(found - kStepKinds.begin());
}

Recipe::Step read_step(const Toml& table) {
  using Kind = Recipe::Step::Kind;
  table.allow_only({"kind", "folder", "arguments", "settings", "variables"});
  const Toml* folder = table.find("folder");
  Recipe::Step step{.kind = read_step_kind(table),
                    .folder = folder != nullptr ? read_inner_path(*folder) : "",
                    .arguments = table.strings("arguments"),
                    .settings = read_templates(table, "settings"),
                    .variables = read_templates(table, "variables")};
  for (const std::string& argument : step.arguments) require_known_placeholders(table, argument);
  if (step.kind == Kind::command && step.arguments.empty()) {
    throw table.error("a `command` step has no `arguments`").hint("the first is the program");
  }
  if (step.kind == Kind::wheel ? !step.arguments.empty() : !step.settings.empty()) {
    throw table.error("a `wheel` step takes `settings`, and the others take `arguments`")
        .hint("check the step's `kind`");
  }
  return step;
}

Recipe::Install read_install(const Toml& table) {
  table.allow_only({"from", "to"});
  return {read_inner_path(table.at("from")), read_inner_path(table.at("to"))};
}

Recipe::Prebuilt read_prebuilt(const Toml& table) {
  table.allow_only({"url", "files"});
  Recipe::Prebuilt prebuilt{table.at("url").text(), table.strings("files")};
  if (!glob_match("http*://**", prebuilt.url) || contains(prebuilt.url, "@")) {
    throw table.at("url")
        .error("`url` must be an HTTP(S) address with no password")
        .hint("give the directory that holds the wheels; put credentials in `~/.netrc`");
  }
  for (const Toml& file : table.at("files").items()) {
    if (glob_match("*.whl", file.text())) continue;
    throw file.error("this is not the name of a wheel").hint("put its directory in `url`");
  }
  return prebuilt;
}

Recipe::Cost read_cost(const Toml& table) {
  table.allow_only({"files", "minutes"});
  return {table.number("files"), table.number("minutes")};
}

// A value may hold braces of its own, as JSON does, so unknown placeholders are left alone.
BuildSettings read_settings_of_one(const Toml& table) {
  table.allow_only({"variables", "cuda"});
  BuildSettings settings{table.string_map("variables"), table.boolean("cuda", true)};
  for (const auto& [name, value] : settings.variables) {
    if (!name.empty() && name.find_first_of("= \t") == std::string::npos) continue;
    throw table.at("variables")
        .error(fmt::format("`{}` is not the name of an environment variable", name))
        .hint("write `variables = {{ NAME = \"value\" }}`");
  }
  return settings;
}

std::string fill_braces(std::string_view text,
                        const std::function<bool(std::string_view)>& is_known,
                        const std::function<std::string(std::string_view)>& value_of) {
  std::string filled;
  size_t done = 0;
  for_each_brace(text, [&](size_t at, std::string_view name) {
    if (!is_known(name)) return;
    filled.append(text.substr(done, at - done)).append(value_of(name));
    done = at + name.size() + 2;
  });
  return filled.append(text.substr(done));
}

}  // namespace

Strings BuildSettings::lines() const {
  Strings lines;
  for (const auto& [name, value] : variables) lines.push_back(name + "=" + value);
  if (!cuda) lines.emplace_back("without cuda");
  return lines;
}

BuildSettingsMap read_build_settings(const Toml& file) {
  BuildSettingsMap settings;
  const Toml* table = file.find("build");
  for (const Toml& each : table != nullptr ? table->members() : std::span<const Toml>()) {
    settings[normalize_name(each.key())] = read_settings_of_one(each);
  }
  return settings;
}

void write_build_settings(TomlWriter& out, const BuildSettingsMap& settings) {
  for (const auto& [name, each] : settings) {
    out.table("build." + toml_string(name)).string_map("variables", each.variables);
    if (!each.cuda) out.assign("cuda", "false");
  }
}

Strings Recipe::templates() const {
  Strings texts;
  const auto add_values = [&](const StringMap& values) {
    for (const auto& [name, value] : values) texts.push_back(value);
  };
  add_values(variables);
  for (const Patch& patch : patches) texts.push_back(patch.to);
  for (const Step& step : steps) {
    texts.insert(texts.end(), step.arguments.begin(), step.arguments.end());
    add_values(step.settings);
    add_values(step.variables);
  }
  return texts;
}

std::string fill_placeholders(std::string_view text,
                              const std::function<std::string(std::string_view)>& value_of) {
  return fill_braces(
      text, [](std::string_view name) { return contains(placeholder_names(), name); }, value_of);
}

std::string fill_pattern(std::string_view pattern,
                         const std::function<std::string(std::string_view)>& value_of) {
  return fill_braces(pattern, [](std::string_view) { return true; }, value_of);
}

Recipe read_recipe(const Toml& table) {
  table.allow_only({"skip-submodules", "requires", "inputs", "job-memory-gb", "variables",
                    "modules", "libraries", "patch", "step", "install", "run-only", "crates",
                    "prebuilt", "cost"});
  Recipe recipe{.skip_submodules = table.strings("skip-submodules"),
                .requirements = to_strings(table.list<Requirement>("requires")),
                .inputs = table.strings("inputs"),
                .run_only = to_strings(table.list<Requirement>("run-only")),
                .job_memory = table.number("job-memory-gb"),
                .variables = read_templates(table, "variables"),
                .modules = table.strings("modules"),
                .libraries = table.strings("libraries")};
  if (const Toml* prebuilt = table.find("prebuilt")) recipe.prebuilt = read_prebuilt(*prebuilt);
  if (const Toml* cost = table.find("cost")) recipe.cost = read_cost(*cost);
  for (const Toml& each : table.items("crates")) recipe.crates.push_back(read_inner_path(each));
  for (const Toml& each : table.items("patch")) recipe.patches.push_back(read_patch(each));
  for (const Toml& each : table.items("step")) recipe.steps.push_back(read_step(each));
  for (const Toml& each : table.items("install")) recipe.installs.push_back(read_install(each));
  return recipe;
}

void write_recipe(TomlWriter& out, std::string_view name, const Recipe& recipe) {
  const auto part = [&](std::string_view key) -> TomlWriter& {
    return out.array_table(fmt::format("{}.{}", name, key));
  };
  out.table(name)
      .strings("skip-submodules", recipe.skip_submodules)
      .strings("requires", recipe.requirements)
      .strings("inputs", recipe.inputs)
      .strings("run-only", recipe.run_only)
      .strings("crates", recipe.crates)
      .number("job-memory-gb", recipe.job_memory)
      .string_map("variables", recipe.variables)
      .strings("modules", recipe.modules)
      .strings("libraries", recipe.libraries);
  if (recipe.cost != Recipe::Cost()) {
    out.assign("cost", fmt::format("{{ files = {}, minutes = {} }}", recipe.cost.files,
                                   recipe.cost.minutes));
  }
  if (!recipe.prebuilt.url.empty()) {
    out.table(fmt::format("{}.prebuilt", name))
        .text("url", recipe.prebuilt.url)
        .strings("files", recipe.prebuilt.files);
  }
  for (const Recipe::Patch& patch : recipe.patches) {
    part("patch")
        .text("files", patch.files)
        .text("from", patch.from)
        .text("to", patch.to)
        .flag("optional", patch.optional);
  }
  for (const Recipe::Step& step : recipe.steps) {
    part("step")
        .text("kind", kStepKinds.at(static_cast<size_t>(step.kind)))
        .text("folder", step.folder)
        .strings("arguments", step.arguments)
        .string_map("settings", step.settings)
        .string_map("variables", step.variables);
  }
  for (const Recipe::Install& install : recipe.installs) {
    part("install").text("from", install.from).text("to", install.to.empty() ? "." : install.to);
  }
}

}  // namespace envctl
