// URLs as text, which may be malformed. libcurl parses those that envctl fetches, and takes too
// long to load for anything else.
#pragma once

#include <string>
#include <string_view>

namespace envctl {

/// Each byte but letters, digits, `-._~` and those `kept` becomes `%XX`.
std::string percent_encode(std::string_view text, std::string_view kept = "");
std::string percent_decode(std::string_view text);

/// From now on, `without_credentials` and `redact` write `${NAME}` for this value of a variable.
void keep_secret(std::string_view name, std::string_view value);

/// A URL with no user, password, channel token or query.
std::string without_credentials(std::string_view url);

/// A URL with a short digest in place of each part of its path that looks like a token.
std::string without_tokens(std::string_view url);

/// The URL with its user and password encoded, if they were pasted as they are.
std::string with_encoded_login(std::string_view url);

/// The text without passwords and tokens in URLs, for quoting what a client or `git` printed.
std::string redact(std::string_view text);

}  // namespace envctl
