#include "base/toml_edit.hpp"

namespace envctl {
namespace {

std::string one_a_line(const Strings& values, std::string_view indent) {
  std::string lines;
  for (const std::string& value : values) lines += fmt::format("{}{},\n", indent, value);
  return lines;
}

}  // namespace

TomlEditor::TomlEditor(std::string text, std::string origin, Scope scope)
    : text_(std::move(text)),
      origin_(std::move(origin)),
      scope_(std::move(scope)),
      root_(Toml::parse(text_, origin_)) {
  // The parser does not count a BOM among its columns.
  if (text_.starts_with("\xEF\xBB\xBF")) text_.erase(0, 3);
}

TomlEditor::Range TomlEditor::range_of(const Toml& value) const {
  // toml++ counts columns in characters, not bytes.
  const auto offset = [&](uint32_t line, uint32_t column) {
    size_t at = 0;
    for (; line > 1; --line) at = next_line(at);
    for (; column > 1 && at < text_.size(); --column) {
      ++at;
      while (at < text_.size() && (text_[at] & 0xC0) == 0x80) ++at;
    }
    return at;
  };
  const Toml::Extent& extent = value.extent();
  return {offset(extent.line, extent.column), offset(extent.end_line, extent.end_column)};
}

size_t TomlEditor::line_start(size_t at) const {
  return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
}

size_t TomlEditor::next_line(size_t at) const {
  return std::min(text_.find('\n', at), text_.size() - 1) + 1;
}

size_t TomlEditor::skip_comments(size_t at) const {
  at = text_.find_first_not_of(" \t\n", at);
  while (text_[at] == '#') at = text_.find_first_not_of(" \t\n", next_line(at));
  return at;
}

void TomlEditor::splice(Range range, std::string_view replacement) {
  text_.replace(range.begin, range.end - range.begin, replacement);
  root_ = Toml::parse(text_, origin_);
}

Strings TomlEditor::path_to(std::string_view table) const {
  Strings path = scope_.path;
  if (!table.empty()) path.emplace_back(table);
  return path;
}

const Toml* TomlEditor::find(const Strings& path) const {
  const Toml* value = &root_;
  for (const std::string& key : path) value = value != nullptr ? value->find(key) : nullptr;
  return value;
}

std::span<const Toml> TomlEditor::items_of(std::string_view key) const {
  const Toml* list = find(path_to(key));
  if (list == nullptr && !contains(scope_.additive, key)) list = root_.find(key);
  return list != nullptr ? list->items() : std::span<const Toml>();
}

void TomlEditor::inherit(std::string_view key) {
  const Toml* above = root_.find(key);
  if (above == nullptr || contains(scope_.additive, key) || find(path_to(key)) != nullptr) return;
  if (!above->is_table()) return add_key(scope_.path, fmt::format("{} = {}", key, above->str()));
  Strings lines;
  for (const Toml& each : above->members())
    lines.push_back(fmt::format("{} = {}", toml_key(each.key()), each.str()));
  for (const std::string& line : lines) add_key(path_to(key), line);
}

void TomlEditor::add_scope() {
  if (find(scope_.path) == nullptr) append_table(scope_.path, "");
}

void TomlEditor::append_table(const Strings& path, const std::string& lines) {
  // As the file spells them, since another spelling would be a second table to TOML.
  Strings keys;
  for (auto end = path.begin(); end != path.end(); ++end) {
    const Toml* known = find({path.begin(), end + 1});
    keys.push_back(toml_key(known != nullptr ? known->key() : *end));
  }
  splice(
      {text_.size(), text_.size()},
      fmt::format("{}\n[{}]\n{}", text_.ends_with('\n') ? "" : "\n", fmt::join(keys, "."), lines));
}

void TomlEditor::add_key(const Strings& path, const std::string& assignment) {
  const Toml* table = find(path);
  if (table == nullptr) {
    const Strings above(path.begin(), path.end() - 1);
    const Toml* parent = above.empty() ? nullptr : find(above);
    // Nothing can be added to an inline table from outside.
    if (parent == nullptr || text_[range_of(*parent).begin] != '{')
      return append_table(path, assignment + "\n");
    return add_key(above, fmt::format("{} = {{ {} }}", path.back(), assignment));
  }
  const Range whole = range_of(*table);
  const char opener = path.empty() ? '[' : text_[whole.begin];
  if (opener == '{') {
    const size_t inside = whole.begin + 1;
    return splice({inside, inside}, " " + assignment + (table->members().empty() ? " " : ","));
  }
  // It may be known only from the header of a table below it.
  const auto header = std::string_view(text_).substr(whole.begin, whole.end - whole.begin);
  if (!path.empty() && opener == '[' && split(header, '.').size() > path.size())
    return append_table(path, assignment + "\n");
  size_t at = path.empty() ? 0 : next_line(whole.begin);
  // A first key goes below the comment that opens the file.
  while (path.empty() && at < text_.size() && text_[at] == '#') at = next_line(at);
  for (const Toml& member : table->members()) {
    const Range range = range_of(member);
    const std::string_view line = trim(std::string_view(text_).substr(line_start(range.begin)));
    const bool has_header = line.starts_with('[');
    if (!has_header) at = std::max(at, next_line(range.end));
  }
  // A table with no header was made by dotted keys, and takes another of them.
  const size_t start = line_start(whole.begin);
  const std::string line = opener == '['
                               ? assignment
                               : fmt::format("{}{}.{}", text_.substr(start, whole.begin - start),
                                             toml_key(table->key()), assignment);
  splice({at, at}, fmt::format("{}{}\n", at > 0 && text_[at - 1] != '\n' ? "\n" : "", line));
}

void TomlEditor::set(std::string_view table_name, std::string_view key, std::string_view value) {
  if (!table_name.empty()) inherit(table_name);
  const Toml* table = find(path_to(table_name));
  if (const Toml* old = table != nullptr ? table->find(key) : nullptr) {
    splice(range_of(*old), value);
  } else {
    add_key(path_to(table_name), fmt::format("{} = {}", key, value));
  }
}

void TomlEditor::erase(std::string_view table_name, std::string_view key) {
  const Toml* above = table_name.empty() ? nullptr : root_.find(table_name);
  if (above != nullptr && above->find(key) != nullptr) inherit(table_name);
  const Toml* table = find(path_to(table_name));
  const Toml* old = table != nullptr ? table->find(key) : nullptr;
  if (old == nullptr) return;
  const Range range = range_of(*old);
  if (table != &root_ && text_[range_of(*table).begin] == '{') {
    throw old->error(fmt::format("`{}` no longer applies", key)).hint("remove it from that line");
  }
  splice({line_start(range.begin), next_line(range.end)}, "");
}

void TomlEditor::append_values(const Toml& list, const Strings& values) {
  const std::string in_a_row = fmt::to_string(fmt::join(values, ", "));
  const Range whole = range_of(list);
  if (!list.is_array()) {
    const std::string only = text_.substr(whole.begin, whole.end - whole.begin);
    return splice(whole, fmt::format("[{}, {}]", only, in_a_row));
  }
  const size_t closing_line = line_start(whole.end - 1);
  const bool closes_alone = trim(text_.substr(closing_line, whole.end - closing_line)) == "]";
  if (list.items().empty()) {
    const size_t at = closes_alone ? closing_line : whole.end - 1;
    return splice({at, at}, closes_alone ? one_a_line(values, "  ") : in_a_row);
  }
  const Range last = range_of(list.items().back());
  if (!closes_alone) return splice({last.end, last.end}, ", " + in_a_row);
  const size_t start = line_start(last.begin);
  const std::string indent = text_.substr(start, text_.find_first_not_of(" \t", start) - start);
  const bool has_comma = text_[skip_comments(last.end)] == ',';
  splice({last.end, closing_line},
         fmt::format("{}{}{}", has_comma ? "" : ",",
                     text_.substr(last.end, closing_line - last.end), one_a_line(values, indent)));
}

void TomlEditor::append_items(std::string_view key, Strings items) {
  if (items.empty()) return;
  for (std::string& item : items) item = toml_string(item);
  inherit(key);
  if (const Toml* list = find(path_to(key))) {
    append_values(*list, items);
  } else {
    set("", key, fmt::format("[\n{}]", one_a_line(items, "  ")));
  }
}

void TomlEditor::put_item(std::string_view key, std::string_view item,
                          const std::function<bool(const std::string&)>& replaces) {
  inherit(key);
  const auto items = items_of(key);
  const auto old =
      std::ranges::find_if(items, [&](const Toml& each) { return replaces(each.text()); });
  if (old == items.end()) return append_items(key, {std::string(item)});
  if (old->text() != item) splice(range_of(*old), toml_string(item));
  remove_items(key, [&](const std::string& other) { return other != item && replaces(other); });
}

void TomlEditor::remove_value(Range range) {
  // A comma that leads a later line goes first, while the places before it still hold.
  const size_t later = skip_comments(range.end);
  if (text_[later] == ',' && later >= next_line(range.end)) text_.erase(later, 1);
  const size_t after = text_.find_first_not_of(" \t", range.end);
  const bool has_comma = text_[after] == ',';
  range.end = has_comma ? text_.find_first_not_of(" \t", after + 1) : after;
  const size_t start = line_start(range.begin);
  const bool leads_line = text_.find_first_not_of(" \t", start) == range.begin;
  if (leads_line && (text_[range.end] == '\n' || text_[range.end] == '#')) {
    range = {start, next_line(range.end)};  // Its comment goes with it.
  } else if (!has_comma && !leads_line) {
    const size_t before = text_.find_last_not_of(" \t", range.begin - 1);
    if (text_[before] == ',') range.begin = before;
  }
  splice(range, "");
}

size_t TomlEditor::remove_items(std::string_view key,
                                const std::function<bool(const std::string&)>& unwanted) {
  const auto is_unwanted = [&](const Toml& each) { return unwanted(each.text()); };
  if (std::ranges::any_of(items_of(key), is_unwanted)) inherit(key);
  for (size_t removed = 0;; ++removed) {
    const auto items = items_of(key);
    const auto old = std::ranges::find_if(items, is_unwanted);
    if (old == items.end()) return removed;
    if (find(path_to(key))->is_array()) {
      remove_value(range_of(*old));
    } else {
      splice(range_of(*old), "[]");
    }
  }
}

}  // namespace envctl
