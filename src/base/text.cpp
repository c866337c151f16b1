#include "base/text.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstring>

namespace envctl {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";

std::string from_utf16(std::string_view bytes, boost::endian::order order) {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  for (char16_t& unit : units)
    boost::endian::conditional_reverse_inplace(unit, order, boost::endian::order::native);
  return boost::locale::conv::utf_to_utf<char>(units);
}

// Levenshtein's distance, with a swap of neighbours as one step.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t at = 0; (at = text.find_first_not_of(kSpace)) != std::string_view::npos;) {
    text.remove_prefix(at);
    words.push_back(text.substr(0, text.find_first_of(kSpace)));
    text.remove_prefix(words.back().size());
  }
  return words;
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text,
                                                         std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + separator.size())};
}

std::optional<uint64_t> parse_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

bool is_hex(std::string_view text, size_t count) {
  return text.size() == count &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool glob_match(std::string_view pattern, std::string_view text) {
  for (; !pattern.starts_with('*'); pattern.remove_prefix(1), text.remove_prefix(1)) {
    if (pattern.empty() || text.empty()) return pattern.empty() && text.empty();
    if (pattern[0] != text[0] && pattern[0] != '?') return false;
  }
  const bool crosses_slashes = pattern.starts_with("**");
  pattern.remove_prefix(crosses_slashes ? 2 : 1);
  for (; !glob_match(pattern, text); text.remove_prefix(1)) {
    if (text.empty() || (text[0] == '/' && !crosses_slashes)) return false;
  }
  return true;
}

bool glob_match_any(std::span<const std::string> patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const auto& each) { return glob_match(each, text); });
}

std::string decode_text(std::string_view bytes) {
  std::string text;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    text = from_utf16(bytes.substr(2), bytes[0] == '\xFE' ? boost::endian::order::big
                                                          : boost::endian::order::little);
  } else {
    text = bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  }
  return contains(text, "\r") ? replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n") : text;
}

std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  size_t limit = std::max<size_t>(word.size(), 3) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (word.size() >= candidate.size() + limit) continue;
    const size_t distance = edit_distance(lower(word), lower(candidate));
    if (distance < limit) {
      best = candidate;
      limit = distance;
    }
  }
  return best;
}

std::string human_bytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  double value = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, value < 9.95 ? 1 : 0, kUnits[unit]);
}

std::string rough_duration(uint64_t seconds) {
  if (seconds < 60) return "under a minute";
  const uint64_t minutes = (seconds + 30) / 60;
  if (minutes < 100) return "about " + counted(minutes < 20 ? minutes : minutes / 5 * 5, "minute");
  const uint64_t half_hours = (minutes + 15) / 30;
  return fmt::format("about {}{} hours", half_hours / 2, half_hours % 2 != 0 ? ".5" : "");
}

int day_number(std::string_view day) {
  const auto part = [&](size_t at, size_t size) {
    return static_cast<int>(parse_number(day.substr(at, size)).value_or(1));
  };
  return static_cast<int>(
      std::chrono::sys_days(std::chrono::year(part(0, 4)) / part(5, 2) / part(8, 2))
          .time_since_epoch()
          .count());
}

std::string day_text(int number) {
  const std::chrono::year_month_day day{std::chrono::sys_days(std::chrono::days(number))};
  return fmt::format("{:04}-{:02}-{:02}", int(day.year()), unsigned(day.month()),
                     unsigned(day.day()));
}

std::string counted(uint64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  if (count == 1) return fmt::format("1 {}", noun);
  if (noun.ends_with('y')) return fmt::format("{} {}ies", digits, noun.substr(0, noun.size() - 1));
  return fmt::format("{} {}s", digits, noun);
}

std::string shell_quote(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(char(c)) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return "'" + replace_all(text, "'", "'\\''") + "'";
}

bool mentions(std::string_view text, std::string_view name) {
  constexpr std::string_view kBreaks = " \n`<>=!~[{,:;";
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if ((at == 0 || contains(kBreaks, text.substr(at - 1, 1))) &&
        contains(kBreaks, text.substr(at + name.size(), 1)))
      return true;
  }
  return false;
}

}  // namespace envctl
