#include "fetch/url.hpp"

#include <cctype>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/fetch.hpp"

namespace envctl::fetch {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) || kept.find(letter) != kNowhere;
    encoded += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

// The place of the `@` that ends the credentials, in what follows `://`. People paste passwords
// unescaped, so a "port" that is no number is taken as the start of one that holds a slash.
size_t end_of_credentials(std::string_view text) {
  const std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  if (const size_t at = authority.rfind('@'); at != kNowhere) return at;
  const std::string_view port = split_once(authority, ":").second;
  const bool odd = contains(authority, ":") && !parse_number(port) && !authority.starts_with('[');
  return odd ? text.rfind('@') : kNowhere;
}

std::string redact_word(std::string_view word) {
  const size_t mark = word.find("://");
  // A proxy may be written with no scheme.
  if (mark == kNowhere && (!contains(word, "@") || word.find(':') > word.find('@'))) {
    return std::string(word);
  }
  std::string shown(word.substr(0, mark == kNowhere ? 0 : mark + 3));
  word.remove_prefix(shown.size());
  if (const size_t at = end_of_credentials(word); at != kNowhere) {
    shown += "***";
    word.remove_prefix(at);
  }
  const auto [path, query] = split_once(word, "?");
  // Conda channels carry their token as `/t/TOKEN/`.
  const auto [before, token] = split_once(path, "/t/");
  shown += before;
  if (!token.empty()) shown.append("/t/***").append(token, std::min(token.find('/'), token.size()));
  return query.empty() ? shown : shown + "?***";
}

}  // namespace

bool Url::is_http(std::string_view text) {
  const std::string start = lower(text.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

Url Url::parse(std::string_view text) {
  if (!is_http(text)) {
    throw Error("`{}` is not an HTTP(S) address", redact(text))
        .hint("a mirror is a directory, or a URL that starts with http:// or https://");
  }
  auto [scheme, rest] = split_once(text, "://");
  Url url{.scheme = lower(scheme)};
  if (const size_t at = end_of_credentials(rest); at != kNowhere) {
    url.credentials = percent_encode(rest.substr(0, at), "-._~:%");
    rest.remove_prefix(at + 1);
  }
  rest = split_once(rest, "#").first;
  url.host = lower(rest.substr(0, rest.find_first_of("/?")));
  rest.remove_prefix(url.host.size());
  url.path = split_once(rest, "?").first;
  url.query = rest.substr(url.path.size());
  const std::string_view own_port = url.scheme == "https" ? ":443" : ":80";
  if (url.host.ends_with(own_port)) url.host.resize(url.host.size() - own_port.size());
  return url;
}

Url Url::operator/(std::string_view name) const {
  Url below = *this;
  while (below.path.ends_with('/')) below.path.pop_back();
  below.path = replace_all(below.path, " ", "%20") + "/" + percent_encode(name, "-._~/");
  return below;
}

std::string Url::str() const {
  return fmt::format("{}://{}{}{}{}{}", scheme, credentials, credentials.empty() ? "" : "@", host,
                     path, query);
}

std::string Url::shown() const {
  return redact(fmt::format("{}://{}{}", scheme, host, path));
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

std::string redact(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n\"`"));
    shown += redact_word(word);
    shown += text.substr(word.size(), 1);
    text.remove_prefix(std::min(text.size(), word.size() + 1));
  }
  return shown;
}

}  // namespace envctl::fetch
