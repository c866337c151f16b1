#pragma once

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl {

/// The fields of a mail header, by lower-case name. They may repeat, and may be folded.
class MailFields {
 public:
  explicit MailFields(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::string* value = nullptr;
    while (!text.empty()) {
      const auto [line, rest] = split_once(text, "\n");
      text = rest;
      if (line.empty() || line == "\r") break;
      if (line[0] == ' ' || line[0] == '\t') {
        if (value != nullptr) value->append("\n").append(trim(line));
      } else {
        const auto [key, written] = split_once(line, ":");
        value = &fields_[lower(trim(key))].emplace_back(trim(written));
      }
    }
  }

  /// Unfolded, each on one line.
  Strings all(const std::string& key) {
    Strings values = fields_[lower(key)];
    for (std::string& value : values) value = std::string(trim(replace_all(value, "\n", " ")));
    return values;
  }

  std::string first_line(const std::string& key) {
    const Strings& values = fields_[lower(key)];
    return values.empty() ? "" : std::string(split_once(trim(values[0]), "\n").first);
  }

  std::string required(const std::string& key) {
    std::string value = first_line(key);
    if (value.empty()) {
      throw Error("the field `{}` is missing", key).hint("rebuild the package, or use another one");
    }
    return value;
  }

 private:
  std::map<std::string, Strings> fields_;
};

}  // namespace envctl
