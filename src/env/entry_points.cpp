#include "env/entry_points.hpp"

#include <cctype>

#include "base/files.hpp"

namespace envctl::env {
namespace {

// These become code, so they must be nothing but names.
bool is_dotted_name(std::string_view text) {
  const auto is_letter = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each >= 0x80;
  };
  return std::ranges::all_of(split(text, '.'), [&](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, is_letter);
  });
}

}  // namespace

EntryPoint EntryPoint::parse(std::string_view line) {
  const auto [name, value] = split_once(line, "=");
  const auto [module, function] = split_once(split_once(value, "[").first, ":");
  EntryPoint entry{std::string(trim(name)), std::string(trim(module)), std::string(trim(function))};
  if (!is_contained(entry.name) || contains(entry.name, "/") || !is_dotted_name(entry.module) ||
      !is_dotted_name(entry.function)) {
    throw Error("`{}` is not an entry point of the form `NAME = MODULE:FUNCTION`", trim(line))
        .hint("use another version of the package");
  }
  return entry;
}

Node EntryPoint::script(const Record* owner) const {
  Node node = Node::written(owner, fmt::format("#!python\nimport sys\n\nfrom {} import {}\n\n"
                                               "if __name__ == \"__main__\":\n    sys.exit({}())\n",
                                               module, split_once(function, ".").first, function));
  node.content = Node::Content::script;
  return node;
}

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
  std::vector<EntryPoint> entries;
  bool wanted = false;
  for (std::string_view line : split_lines(text)) {
    line = trim(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      const std::string_view section = trim(split_once(line.substr(1), "]").first);
      wanted = section == "console_scripts" || section == "gui_scripts";
    } else if (wanted) {
      entries.push_back(EntryPoint::parse(line));
    }
  }
  return entries;
}

}  // namespace envctl::env
