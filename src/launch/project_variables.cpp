#include "launch/project_variables.hpp"

#include <optional>

#include "launch/activation.hpp"
#include "launch/project.hpp"

namespace envctl::launch {
namespace {

// A digest of the generation that set them, and then a mark for each; see `mark_of`.
constexpr std::string_view kProjectMarksVariable = "ENVCTL_VARIABLES";

std::optional<std::string> filled_in(const Setting& setting, const Environment& variables,
                                     const std::string& root) {
  std::string value;
  for (std::string_view rest = setting.value; !rest.empty();) {
    const size_t close = rest.find('}');
    const bool is_project = rest.starts_with(kProjectMark);
    if (!is_project && (!rest.starts_with("${") || close == std::string_view::npos)) {
      value += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::string_view name = rest.substr(2, close - 2);
    const std::string part = is_project ? project_of(root) : variables.get(name);
    rest.remove_prefix(close + 1);
    value += part;
    if (!part.empty()) continue;
    if (name != setting.name) return std::nullopt;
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

void set_project_variables(Environment& variables, const std::vector<Setting>& settings,
                           const std::string& root) {
  const Words earlier = fields(variables.get(kProjectMarksVariable), ":");
  if (settings.empty() && earlier.empty()) return;
  withdraw_marked(variables, earlier);
  Words marks{digest(root)};
  const bool is_inside = has(earlier, marks.front());
  for (const Setting& setting : settings) {
    if (is_inside && variables.has(setting.name)) continue;
    const std::optional<std::string> value = filled_in(setting, variables, root);
    if (!value) continue;
    variables.set(setting.name, *value);
    // One that adds to the user's value could not be worked out again.
    if (!has(setting.value, concat({"${", setting.name, "}"})))
      marks.push_back(mark_of(setting.name, *value));
  }
  variables.set_list(kProjectMarksVariable, settings.empty() ? Words() : marks);
}

}  // namespace envctl::launch
