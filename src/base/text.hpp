#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace envctl {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Every part, empty ones too. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The lines without their LF or CRLF; a final line break starts no further line.
std::vector<std::string_view> split_lines(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);
/// The text before and after the first `separator`; all of it and nothing, if there is none.
std::pair<std::string_view, std::string_view> split_once(std::string_view text,
                                                         std::string_view separator);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Item, typename Value>
bool contains(const std::vector<Item>& items, const Value& value) {
  return std::find(items.begin(), items.end(), value) != items.end();
}

/// Whether some item's `field` is `value`.
template <typename Item, typename Value, typename Field>
bool contains(const std::vector<Item>& items, const Value& value, Field field) {
  return std::ranges::find(items, value, field) != items.end();
}

/// The whole text as a decimal number.
std::optional<uint64_t> parse_number(std::string_view text);

/// Whether the text is `count` lower-case hex digits.
bool is_hex(std::string_view text, size_t count);

/// `?` is one character and `*` any run within a path part; `**` also crosses slashes.
bool glob_match(std::string_view pattern, std::string_view text);
bool glob_match_any(std::span<const std::string> patterns, std::string_view text);

/// UTF-8 with LF line ends, from a file as Windows may have saved it: BOM, CRLF or UTF-16.
std::string decode_text(std::string_view bytes);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates);

/// "1.4 GB", in powers of 1000.
std::string human_bytes(uint64_t bytes);
/// "under a minute", "about 25 minutes", "about 3.5 hours".
std::string rough_duration(uint64_t seconds);
/// Between YYYY-MM-DD and the number of days since 1970.
int day_number(std::string_view day);
std::string day_text(int number);

/// "1 file", "26,410 files".
std::string counted(uint64_t count, std::string_view noun);
/// The text as one word of a POSIX shell.
std::string shell_quote(std::string_view text);

/// Whether a message has this package's name as a word of its own, perhaps with a range.
bool mentions(std::string_view text, std::string_view name);

}  // namespace envctl
