#pragma once

#include <string>
#include <string_view>

namespace envctl::fetch {

/// As much of an HTTP(S) URL as decides where credentials may go. libcurl parses the rest.
struct Url {
  std::string scheme;       ///< Lower case.
  std::string credentials;  ///< `USER:PASSWORD`, or empty.
  std::string host;         ///< Lower case, with the port unless it is the scheme's own.
  std::string path;
  std::string query;  ///< With its `?`.

  static bool is_http(std::string_view text);
  static Url parse(std::string_view text);

  /// The URL of a file below this one.
  Url operator/(std::string_view name) const;
  bool same_origin(const Url& other) const { return scheme == other.scheme && host == other.host; }
  /// With the credentials: for libcurl, never for a message.
  std::string str() const;
  std::string shown() const;
};

/// A part of a URL with each `%XX` as its byte.
std::string percent_decode(std::string_view text);

}  // namespace envctl::fetch
