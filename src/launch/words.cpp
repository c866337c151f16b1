#include "launch/words.hpp"

#include <algorithm>

namespace envctl::launch {
uint64_t take_number(std::string_view& text) {
  uint64_t number = 0;
  while (!text.empty()) {
    const char next = text.front();
    text.remove_prefix(1);
    if (next < '0' || next > '9') break;
    number = number * 10 + (next - '0');
  }
  return number;
}

std::string concat(std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  std::string text;
  text.reserve(size);
  for (const std::string_view part : parts) text += part;
  return text;
}

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

Words fields(std::string_view text, std::string_view separators) {
  Words words;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has(const Words& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string decimal(uint64_t number) {
  std::string text;
  do {
    text += static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number != 0);
  std::ranges::reverse(text);
  return text;
}

std::string digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char each : text) hash = (hash ^ static_cast<uint8_t>(each)) * 0x100000001b3;
  std::string digits(16, '0');
  for (char& digit : digits) {
    digit = "0123456789abcdef"[hash % 16];
    hash /= 16;
  }
  return digits;
}

bool is_older(std::string_view version, std::string_view other) {
  while (!version.empty() || !other.empty()) {
    const uint64_t ours = take_number(version);
    const uint64_t theirs = take_number(other);
    if (ours != theirs) return ours < theirs;
  }
  return false;
}

std::string leading_version(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789."));
  if (text.ends_with('.')) text.remove_suffix(1);
  return std::string(text);
}

std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string relative_path(std::string_view folder, std::string_view path) {
  const Words from = fields(folder, "/");
  const Words to = fields(path, "/");
  const auto [from_rest, to_rest] = std::ranges::mismatch(from, to);
  Words steps(from.end() - from_rest, "..");
  steps.insert(steps.end(), to_rest, to.end());
  return steps.empty() ? "." : join(steps, "/");
}

}  // namespace envctl::launch
