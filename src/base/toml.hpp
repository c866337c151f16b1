// Reading and writing TOML. toml++ parses; this is the strict, typed view of its result that every
// format of ours shares, so that each mistake is reported with its file and line.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace envctl {

using StringMap = std::map<std::string, std::string>;

/// A TOML value with its place. Asking for the wrong type throws an Error.
class Toml {
 public:
  /// Lines and columns in the parsed text, from 1, for edits that keep the rest of a file as it is.
  struct Extent {
    uint32_t line = 0, column = 0, end_line = 0, end_column = 0;
  };

  static Toml parse(std::string_view text, std::string origin);
  /// Takes a BOM, CRLF and UTF-16 too.
  static Toml read(const Path& path);

  const std::string& key() const { return key_; }
  const Extent& extent() const { return extent_; }
  bool is_table() const { return kind_ == Kind::table; }
  bool is_array() const { return kind_ == Kind::array; }

  /// A string. Numbers are taken as written, since people leave versions unquoted. A date
  /// is taken as its day.
  const std::string& text() const;
  uint64_t number() const;
  bool boolean() const;
  /// The items of an array; any other value counts as a list of one.
  std::span<const Toml> items() const;
  /// The members of a table, ordered by key.
  std::span<const Toml> members() const;

  /// A member; `_` for `-` and capitals in its key are forgiven.
  const Toml* find(std::string_view key) const;
  const Toml& at(std::string_view key) const;

  // Members that may be absent.
  std::string text(std::string_view key) const;
  uint64_t number(std::string_view key) const;
  bool boolean(std::string_view key, bool fallback = false) const;
  std::span<const Toml> items(std::string_view key) const;
  Strings strings(std::string_view key) const;
  StringMap string_map(std::string_view key) const;

  /// The text as a value type; an Error from `Value::parse` gets this place.
  template <typename Value>
  Value as() const {
    const std::string& written = text();
    try {
      return Value::parse(written);
    } catch (Error& error) {
      error.add_context(place());
      throw;
    }
  }
  template <typename Value>
  std::optional<Value> optional(std::string_view key) const {
    const Toml* member = find(key);
    return member != nullptr ? std::optional(member->as<Value>()) : std::nullopt;
  }
  template <typename Value>
  std::vector<Value> list(std::string_view key) const {
    std::vector<Value> values;
    for (const Toml& item : items(key)) values.push_back(item.as<Value>());
    return values;
  }

  /// Refuses any other key, suggesting the nearest of these.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  void allow_only(const Strings& keys) const;
  /// Refuses a file whose `format` is newer than `newest`; one with none is taken as format 1.
  void require_format(uint64_t newest) const;

  /// The value as TOML, on one line.
  std::string str() const;
  /// "FILE:LINE".
  std::string place() const;
  Error error(std::string_view message) const { return Error("{}: {}", place(), message); }

 private:
  enum class Kind { string, number, boolean, array, table, date };
  friend struct TomlConverter;

  Kind kind_ = Kind::table;
  std::string key_;
  std::string text_;
  std::vector<Toml> children_;
  Extent extent_;
  std::shared_ptr<const std::string> origin_;
};

/// Writes TOML that is easy to diff: keys in the order given, a long list with one item a line.
/// Empty and zero values are left out.
class TomlWriter {
 public:
  TomlWriter& comment(std::string_view text);
  TomlWriter& table(std::string_view name);
  TomlWriter& array_table(std::string_view name);

  TomlWriter& text(std::string_view key, std::string_view value);
  TomlWriter& number(std::string_view key, uint64_t value);
  TomlWriter& flag(std::string_view key, bool value);
  TomlWriter& strings(std::string_view key, const Strings& values);
  TomlWriter& string_map(std::string_view key, const StringMap& values);
  /// A value that is TOML already.
  TomlWriter& assign(std::string_view key, std::string_view value);
  /// A list whose items are TOML already; see `toml_string` and `toml_inline_table`.
  TomlWriter& list(std::string_view key, const Strings& items);

  const std::string& str() const { return out_; }

 private:
  std::string out_;
};

std::string toml_key(std::string_view key);
std::string toml_string(std::string_view text);
std::string toml_strings(const Strings& texts);
std::string toml_inline_table(const std::vector<std::pair<std::string, std::string>>& members);

/// The `str()` of each value.
template <typename Value>
Strings to_strings(const std::vector<Value>& values) {
  Strings strings;
  strings.reserve(values.size());
  for (const Value& value : values) strings.push_back(value.str());
  return strings;
}

}  // namespace envctl
