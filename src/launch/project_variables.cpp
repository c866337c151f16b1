#include "launch/project_variables.hpp"

#include <optional>

#include "launch/activation.hpp"
#include "launch/project.hpp"

namespace envctl::launch {
namespace {

// A digest of the generation that set them, and then a mark for each; see `mark_of`.
constexpr std::string_view kProjectMarksVariable = "ENVCTL_VARIABLES";

struct Reference {
  std::string_view name;
  std::optional<std::string_view> otherwise;
  size_t size = 0;  ///< 0 if the text does not start with one.
};

// `$NAME`, `${NAME}`, `${NAME:-OTHERWISE}`, or the `~` that starts a path.
Reference reference_in(std::string_view text, bool starts_path) {
  if (starts_path && (text == "~" || text.starts_with("~/"))) return {"HOME", {}, 1};
  if (text.starts_with("${") && has(text, "}")) {
    const std::string_view inside = text.substr(2, text.find('}') - 2);
    const size_t mark = inside.find(":-");
    if (mark == std::string_view::npos) return {inside, {}, inside.size() + 3};
    return {inside.substr(0, mark), inside.substr(mark + 2), inside.size() + 3};
  }
  if (!text.starts_with('$')) return {};
  constexpr std::string_view kLetters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  const std::string_view name = text.substr(1, text.find_first_not_of(kLetters, 1) - 1);
  return {name, {}, name.empty() || name.front() <= '9' ? 0 : name.size() + 1};
}

std::optional<std::string> filled_in(const Setting& setting, const Environment& variables,
                                     const std::string& root, std::string& warnings) {
  std::string value;
  for (std::string_view rest = setting.value; !rest.empty();) {
    const bool is_project = rest.starts_with(kProjectMark);
    const auto [name, otherwise, size] =
        is_project ? Reference{kProjectMark, {}, kProjectMark.size()}
                   : reference_in(rest, value.empty() || value.ends_with(':'));
    if (size == 0) {
      value += rest.front();
      rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
      continue;
    }
    rest.remove_prefix(size);
    const std::string part = is_project ? project_of(root) : variables.get(name);
    if (part.empty() && otherwise) {
      value += filled_in({setting.name, std::string(*otherwise)}, variables, root, warnings)
                   .value_or("");
      continue;
    }
    value += part;
    if (!part.empty()) continue;
    if (name != setting.name) {
      warnings += concat({"warning: ", setting.name, " of envctl.toml is left out, because ", name,
                          " is not set\n"});
      return std::nullopt;
    }
    // An empty entry in a list of directories would mean the current one.
    if (value.ends_with(':')) {
      value.pop_back();
    } else if (rest.starts_with(':')) {
      rest.remove_prefix(1);
    }
  }
  return value;
}

}  // namespace

std::string set_project_variables(Environment& variables, const std::vector<Setting>& settings,
                                  const std::string& root) {
  const Words earlier = fields(variables.get(kProjectMarksVariable), ":");
  if (settings.empty() && earlier.empty()) return "";
  std::string warnings;
  withdraw_marked(variables, earlier);
  Words marks{digest(root)};
  const bool is_inside = has(earlier, marks.front());
  for (const Setting& setting : settings) {
    if (is_inside && variables.has(setting.name)) continue;
    const std::optional<std::string> value = filled_in(setting, variables, root, warnings);
    if (!value) continue;
    variables.set(setting.name, *value);
    // One that adds to the user's value could not be worked out again.
    if (!has(setting.value, concat({"${", setting.name})) &&
        !has(setting.value, concat({"$", setting.name})))
      marks.push_back(mark_of(setting.name, *value));
  }
  variables.set_list(kProjectMarksVariable, settings.empty() ? Words() : marks);
  return warnings;
}

}  // namespace envctl::launch
