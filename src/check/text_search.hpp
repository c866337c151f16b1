// Searches through megabytes, where `memmem` is several times faster than `contains`.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/text.hpp"

namespace envctl::check {

inline bool has_text(std::string_view bytes, std::string_view text) {
  return !bytes.empty() &&
         ::memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

inline bool has_any_text(std::string_view bytes, const Strings& texts) {
  return std::ranges::any_of(texts, [&](const std::string& text) { return has_text(bytes, text); });
}

}  // namespace envctl::check
