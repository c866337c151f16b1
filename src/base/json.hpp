// Slow to compile: include it from sources only, and keep it out of headers.
#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

namespace envctl {

using Json = nlohmann::ordered_json;

/// `origin` names the file or program that the text came from, for errors.
Json parse_json(std::string_view text, std::string_view origin);
/// Indented, with a final line break. Bytes that are not UTF-8 are replaced rather than refused.
std::string format_json(const Json& json);

}  // namespace envctl
