#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/toml.hpp"

namespace envctl {

/// Changes single values of a TOML text, keeping its comments, order and spacing.
/// A `table` is a top-level table's name, or empty for the top level itself.
class TomlEditor {
 public:
  /// A table that takes the top level's place in every edit, and inherits its keys. A list or a
  /// table that it inherits is copied into it before the first change.
  struct Scope {
    Strings path;
    /// The keys that add to the top level's, and so are never copied.
    Strings additive;
  };

  TomlEditor(std::string text, std::string origin, Scope scope = {});

  /// Adds the scope's table, unless it is there.
  void add_scope();

  /// `value` is TOML, such as a `toml_string`.
  void set(std::string_view table, std::string_view key, std::string_view value);
  /// Removes a key that has a line of its own.
  void erase(std::string_view table, std::string_view key);

  /// Puts `item` in a top-level list of strings: in the place of those that it `replaces`, else
  /// last.
  void put_item(std::string_view key, std::string_view item,
                const std::function<bool(const std::string&)>& replaces);
  /// Adds to the end of such a list, which is made if need be.
  void append_items(std::string_view key, Strings items);
  /// Returns how many items were removed.
  size_t remove_items(std::string_view key,
                      const std::function<bool(const std::string&)>& unwanted);

  const std::string& text() const { return text_; }

 private:
  struct Range {
    size_t begin, end;
  };

  Range range_of(const Toml& value) const;
  size_t line_start(size_t at) const;
  size_t next_line(size_t at) const;
  /// The next token within a list.
  size_t skip_comments(size_t at) const;
  void splice(Range range, std::string_view replacement);
  Strings path_to(std::string_view table) const;
  /// Null if it is absent.
  const Toml* find(const Strings& path) const;
  std::span<const Toml> items_of(std::string_view key) const;
  void inherit(std::string_view key);
  void append_table(const Strings& path, const std::string& lines);
  void add_key(const Strings& path, const std::string& assignment);
  void append_values(const Toml& list, const Strings& values);
  void remove_value(Range range);

  std::string text_;
  std::string origin_;
  Scope scope_;
  Toml root_;
};

}  // namespace envctl
