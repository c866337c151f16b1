#include "cli/help.hpp"

#include <array>

namespace envctl::cli {
namespace {

constexpr std::array kHeadings{"Environments", "Diagnosis and maintenance", "Clusters",
                               "Catalogue"};

std::string usage_of(const Operands& operands) {
  if (operands.most == 0) return "";
  const std::string name = operands.value.name + (operands.most == Operands::kAny ? "..." : "");
  return operands.least == 0 ? fmt::format(" [{}]", name) : " " + name;
}

}  // namespace

std::string long_name(const Option& option) {
  return option.name.substr(option.name.find("--"));
}

std::string overview(const std::vector<CommandSpec>& commands, const std::string& path) {
  std::string text = fmt::format("Usage: {} COMMAND [OPTIONS]\n", path);
  std::optional<Group> group;
  for (const CommandSpec& command : commands) {
    if (std::exchange(group, command.group) != command.group) {
      text += fmt::format("\n{}:\n", contains(path, " ")
                                         ? "Commands"
                                         : kHeadings.at(static_cast<size_t>(command.group)));
    }
    text += fmt::format("  {:<13}{}\n", command.name, command.summary);
  }
  return text + fmt::format("\n`{} COMMAND --help` gives options and examples.\n", path);
}

std::string help_for(const CommandSpec& command, const std::string& path) {
  std::vector<std::pair<std::string, std::string>> rows;
  if (command.operands.most > 0)
    rows.emplace_back(command.operands.value.name, command.operands.help);
  for (const Option& option : command.options) {
    rows.emplace_back(trim(replace_all(option.name, ",", ", ") + " " + option.value.name),
                      option.help + (option.repeatable ? " (may be repeated)" : ""));
  }
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());

  std::string text =
      fmt::format("{}\n\nUsage: {}{}{}\n\n", command.summary, path,
                  command.options.empty() ? "" : " [OPTIONS]", usage_of(command.operands));
  for (const auto& [name, help] : rows) text += fmt::format("  {:<{}}  {}\n", name, width, help);
  if (command.examples.empty()) return text;
  return text + fmt::format("\nExamples:\n  {}\n", fmt::join(command.examples, "\n  "));
}

}  // namespace envctl::cli
