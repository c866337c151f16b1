#include "base/diff.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

namespace envctl {
namespace {

std::vector<std::string_view> lines_with_breaks(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size()))
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  return lines;
}

std::string_view without_break(std::string_view line) {
  return line.substr(0, line.find_last_not_of("\r\n") + 1);
}

// From "--- a/PATH", with perhaps a date after a tab.
std::string path_in(std::string_view header) {
  const std::string_view path = split_once(without_break(header.substr(4)), "\t").first;
  return path == "/dev/null" ? "" : std::string(split_once(path, "/").second);
}

// From "-START,COUNT" or "+START".
std::pair<uint64_t, uint64_t> range_in(std::string_view word) {
  const auto [start, count] = split_once(word.substr(1), ",");
  return {parse_number(start).value_or(0), parse_number(count).value_or(1)};
}

FileDiff::Hunk read_hunk(const std::vector<std::string_view>& lines, size_t& at) {
  const auto words = split_words(lines[at]);
  if (words.size() < 4) throw Error("line {} is not the head of a hunk", at + 1);
  auto [start, old_count] = range_in(words[1]);
  uint64_t new_count = range_in(words[2]).second;
  FileDiff::Hunk hunk{.line = old_count == 0 || start == 0 ? start : start - 1};
  while (old_count + new_count > 0) {
    if (++at == lines.size()) throw Error("it is cut off");
    // Editors take the space off an empty line.
    const std::string line(without_break(lines[at]).empty() ? " \n" : lines[at]);
    const bool is_old = line[0] != '+', is_new = line[0] != '-';
    if (!contains(" +-", line.substr(0, 1)) || (is_old && old_count-- == 0) ||
        (is_new && new_count-- == 0))
      throw Error("line {} does not fit its hunk", at + 1);
    hunk.lines.push_back(line);
    if (at + 1 < lines.size() && lines[at + 1].starts_with('\\'))
      hunk.lines.back().pop_back(), ++at;
  }
  return hunk;
}

}  // namespace

std::vector<FileDiff> parse_diff(std::string_view text) {
  std::vector<FileDiff> files;
  const auto lines = lines_with_breaks(text);
  for (size_t at = 0; at < lines.size(); ++at) {
    if (lines[at].starts_with("--- ") && at + 1 < lines.size() &&
        lines[at + 1].starts_with("+++ ")) {
      const std::string before = path_in(lines[at]), after = path_in(lines[at + 1]);
      files.push_back({after.empty() ? before : after, before.empty(), after.empty()});
      if (!is_contained(files.back().path))
        throw Error("line {} names no file as `a/PATH`, below site-packages", at + 1);
    } else if (lines[at].starts_with("@@ ") && !files.empty()) {
      files.back().hunks.push_back(read_hunk(lines, at));
    }
  }
  if (files.empty()) throw Error("it is not a unified diff");
  return files;
}

std::string FileDiff::applied_to(std::string_view text) const {
  const auto lines = lines_with_breaks(text);
  std::string result;
  size_t done = 0;
  const auto copy_up_to = [&](size_t end) {
    for (; done < end; ++done) result += lines[done];
  };
  for (const Hunk& hunk : hunks) {
    std::vector<std::string_view> old;
    for (const std::string_view line : hunk.lines) {
      if (line[0] != '+') old.push_back(without_break(line.substr(1)));
    }
    const auto distance = [&](size_t at) {
      return std::max(at, hunk.line) - std::min(at, hunk.line);
    };
    std::optional<size_t> place;
    for (size_t at = done; at + old.size() <= lines.size(); ++at) {
      if (std::ranges::equal(old, std::span(lines).subspan(at, old.size()), {}, {},
                             without_break) &&
          (!place || distance(at) < distance(*place)))
        place = at;
    }
    if (!place) throw Error("`{}` lacks the lines that were at {}", path, hunk.line + 1);
    copy_up_to(*place);
    for (const std::string_view line : hunk.lines) {
      if (line[0] == '+') result += line.substr(1);
      if (line[0] == ' ') copy_up_to(done + 1);
      if (line[0] == '-') ++done;
    }
  }
  copy_up_to(lines.size());
  if (deletes && !result.empty())
    throw Error("`{}` has lines that the patch does not delete", path);
  return result;
}

}  // namespace envctl
