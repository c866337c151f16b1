// Takes one environment's part of a project file from an earlier text, comments and all.

#include "project/project.hpp"

namespace envctl {
namespace {

struct Section {
  std::string environment;
  std::string text;
};

// By line, from 1, the environment whose header is there.
void find_headers(const Toml& table, const std::vector<std::string_view>& lines,
                  const std::string& environment, int depth, std::map<size_t, std::string>& found) {
  for (const Toml& member : table.members()) {
    if (!member.is_table()) continue;
    const bool is_environment = depth == 1 && lower(table.key()) == "environments";
    const std::string owner = is_environment ? environment_name(member.key()) : environment;
    const size_t line = member.extent().line;
    if (trim(lines.at(line - 1)).starts_with('[')) found[line] = owner;
    find_headers(member, lines, owner, depth + 1, found);
  }
}

std::vector<Section> sections_of(const std::string& text) {
  const auto lines = split_lines(text);
  std::map<size_t, std::string> headers;
  find_headers(Toml::parse(text, ""), lines, "", 0, headers);
  std::vector<Section> sections(1);
  // Comments and empty lines just above a header belong to it.
  std::string waiting;
  for (size_t at = 0; at < lines.size(); ++at) {
    if (headers.contains(at + 1)) sections.push_back({headers[at + 1]});
    waiting += fmt::format("{}\n", lines[at]);
    if (!trim(lines[at]).empty() && !trim(lines[at]).starts_with('#'))
      sections.back().text += std::exchange(waiting, {});
  }
  sections.back().text += waiting;
  return sections;
}

}  // namespace

std::string with_environment_from(const std::string& earlier, const std::string& now,
                                  std::string_view environment) {
  const std::string old_text = decode_text(earlier), new_text = decode_text(now);
  try {
    if (parse_project(new_text, "").environments.empty()) return earlier;
  } catch (const Error&) {
    return earlier;  // The broken file is saved as unapplied.
  }
  try {
    std::string own, merged;
    for (const Section& each : sections_of(old_text)) {
      if (each.environment == environment) own += each.text;
    }
    for (const Section& each : sections_of(new_text))
      merged += each.environment == environment ? std::exchange(own, {}) : each.text;
    if (own.empty() && merged == new_text && !environment.empty()) {
      const auto has_section = [&](const Section& each) { return each.environment == environment; };
      if (std::ranges::none_of(sections_of(new_text), has_section))
        throw Error("it has no table of its own");
    }
    merged += own;
    parse_project(merged, "", environment);
    return merged == old_text      ? earlier
           : contains(now, "\r\n") ? replace_all(merged, "\n", "\r\n")
                                   : merged;
  } catch (Error& error) {
    error.add_context("cannot take back this environment's part of envctl.toml alone");
    throw std::move(error).hint("write each environment as a table `[environments.NAME]`");
  }
}

}  // namespace envctl
