#include "base/url.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <mutex>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace envctl {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::mutex secrets_mutex;
std::map<std::string, std::string> secrets;

std::string with_variables_back(std::string text) {
  const std::lock_guard lock(secrets_mutex);
  for (const auto& [value, name] : secrets) text = replace_all(text, value, name);
  return text;
}

struct Login {
  std::string_view before;  ///< With its `://`.
  std::string_view text;
  std::string_view after;  ///< From the host on.
};

// People paste passwords with `/` and `?` in them, so after a colon the last `@` ends one.
Login find_login(std::string_view url) {
  const size_t start = contains(url, "://") ? url.find("://") + 3 : 0;
  const std::string_view rest = url.substr(start);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  const bool may_be_cut = contains(authority, ":") && !contains(authority, "@");
  const size_t at = (may_be_cut ? rest : authority).rfind('@');
  if (at == kNowhere) return {url.substr(0, start), {}, rest};
  return {url.substr(0, start), rest.substr(0, at), rest.substr(at + 1)};
}

// With a `mark`, that stands where each secret was.
std::string hide_secrets(std::string_view url, std::string_view mark) {
  const auto [scheme, login, rest] = find_login(url);
  const auto [path, query] = split_once(rest, "?");
  // Conda channels carry their token as `/t/TOKEN/`.
  const auto [before, token] = split_once(path, "/t/");
  const auto marked = [&](std::string_view secret, std::string_view start,
                          std::string_view end = "") {
    return secret.empty() || mark.empty() ? "" : fmt::format("{}{}{}", start, mark, end);
  };
  return fmt::format("{}{}{}{}{}{}", scheme, marked(login, "", "@"), before, marked(token, "/t/"),
                     token.substr(std::min(token.find('/'), token.size())), marked(query, "?"));
}

// Sixteen letters and digits in a row, with a digit among them.
bool has_random_run(std::string_view text) {
  size_t length = 0, digits = 0;
  return std::ranges::any_of(text, [&](unsigned char each) {
    length = std::isalnum(each) != 0 ? length + 1 : 0;
    digits = length == 0 ? 0 : digits + (std::isdigit(each) != 0 ? 1 : 0);
    return length >= 16 && digits > 0;
  });
}

std::string redact_word(std::string_view word) {
  // A proxy may be written with no scheme.
  const bool is_url =
      contains(word, "://") || (contains(word, "@") && word.find(':') < word.find('@'));
  return is_url ? without_tokens(hide_secrets(word, "***")) : std::string(word);
}

}  // namespace

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const std::string_view one(&letter, 1);
    const bool plain = std::isalnum(byte) != 0 || contains("-._~", one) || contains(kept, one);
    encoded += plain ? std::string(one) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const bool escaped =
        text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 2] + 1, byte, 16).ptr == &text[at + 2] + 1;
    decoded += escaped ? static_cast<char>(byte) : text[at];
    if (escaped) at += 2;
  }
  return decoded;
}

void keep_secret(std::string_view name, std::string_view value) {
  // A shorter one would be found in every word.
  if (value.size() < 6) return;
  const std::lock_guard lock(secrets_mutex);
  secrets[std::string(value)] = secrets[percent_encode(value)] = fmt::format("${{{}}}", name);
}

std::string without_credentials(std::string_view url) {
  return contains(url, "://") ? with_variables_back(hide_secrets(url, "")) : std::string(url);
}

std::string without_tokens(std::string_view url) {
  std::string shown(url);
  if (!url.starts_with("http")) return shown;
  for (const std::string_view part :
       split(split_once(split_once(url, "://").second, "/").second, '/')) {
    if (has_random_run(part)) shown = replace_all(shown, part, "***" + sha256(part).substr(0, 4));
  }
  return shown;
}

std::string with_encoded_login(std::string_view url) {
  const auto [scheme, login, rest] = find_login(url);
  return fmt::format("{}{}{}{}", scheme, percent_encode(login, ":%"), login.empty() ? "" : "@",
                     rest);
}

std::string redact(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n\"`"));
    shown += redact_word(word);
    shown += text.substr(word.size(), 1);
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
  return with_variables_back(shown);
}

}  // namespace envctl
