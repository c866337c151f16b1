#include "model/toml_edit.hpp"

namespace envctl {
namespace {

std::string one_a_line(const Strings& values, std::string_view indent) {
  std::string lines;
  for (const std::string& value : values) lines += fmt::format("{}{},\n", indent, value);
  return lines;
}

}  // namespace

TomlEditor::TomlEditor(std::string text, std::string origin)
    : text_(std::move(text)), origin_(std::move(origin)), root_(Toml::parse(text_, origin_)) {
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

void TomlEditor::add_key(const Toml& table, std::string_view table_name,
                         const std::string& assignment) {
  const Range whole = range_of(table);
  const char opener = table_name.empty() ? '[' : text_[whole.begin];
  if (opener == '{') {
    splice({whole.begin + 1, whole.begin + 1},
           " " + assignment + (table.members().empty() ? " " : ","));
    return;
  }
  size_t at = table_name.empty() ? 0 : next_line(whole.begin);
  // A first key goes below the comment that opens the file.
  while (table_name.empty() && at < text_.size() && text_[at] == '#') at = next_line(at);
  for (const Toml& member : table.members()) {
    const Range range = range_of(member);
    const std::string_view line = trim(std::string_view(text_).substr(line_start(range.begin)));
    const bool has_header = line.starts_with('[');
    if (!has_header) at = std::max(at, next_line(range.end));
  }
  // A table with no header was made by dotted keys, and takes another of them.
  const std::string line =
      opener == '[' ? assignment : fmt::format("{}.{}", table.key(), assignment);
  splice({at, at}, fmt::format("{}{}\n", at > 0 && text_[at - 1] != '\n' ? "\n" : "", line));
}

void TomlEditor::set(std::string_view table_name, std::string_view key, std::string_view value) {
  const std::string assignment = fmt::format("{} = {}", key, value);
  const Toml* table = table_name.empty() ? &root_ : root_.find(table_name);
  if (table == nullptr) {
    splice(
        {text_.size(), text_.size()},
        fmt::format("{}\n[{}]\n{}\n", text_.ends_with('\n') ? "" : "\n", table_name, assignment));
  } else if (const Toml* old = table->find(key)) {
    splice(range_of(*old), value);
  } else {
    add_key(*table, table_name, assignment);
  }
}

void TomlEditor::erase(std::string_view table_name, std::string_view key) {
  const Toml* table = table_name.empty() ? &root_ : root_.find(table_name);
  const Toml* old = table != nullptr ? table->find(key) : nullptr;
  if (old == nullptr) return;
  const Range range = range_of(*old);
  if (!table_name.empty() && text_[range_of(*table).begin] == '{') {
    throw old->error(fmt::format("`{}` no longer applies", key)).hint("remove it from that line");
  }
  splice({line_start(range.begin), next_line(range.end)}, "");
}

void TomlEditor::append_values(const Toml& list, const Strings& values) {
  const std::string in_a_row = fmt::to_string(fmt::join(values, ", "));
  const Range whole = range_of(list);
  if (!list.is_array()) {
    splice(whole,
           fmt::format("[{}, {}]", text_.substr(whole.begin, whole.end - whole.begin), in_a_row));
    return;
  }
  const size_t closing_line = line_start(whole.end - 1);
  const bool closes_alone = trim(text_.substr(closing_line, whole.end - closing_line)) == "]";
  if (list.items().empty()) {
    const size_t at = closes_alone ? closing_line : whole.end - 1;
    splice({at, at}, closes_alone ? one_a_line(values, "  ") : in_a_row);
    return;
  }
  const Range last = range_of(list.items().back());
  if (!closes_alone) {
    splice({last.end, last.end}, ", " + in_a_row);
    return;
  }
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
  if (const Toml* list = root_.find(key)) {
    append_values(*list, items);
  } else {
    set("", key, fmt::format("[\n{}]", one_a_line(items, "  ")));
  }
}

void TomlEditor::put_item(std::string_view key, std::string_view item,
                          const std::function<bool(const std::string&)>& replaces) {
  const auto items = root_.items(key);
  const auto old =
      std::ranges::find_if(items, [&](const Toml& each) { return replaces(each.text()); });
  if (old == items.end()) {
    append_items(key, {std::string(item)});
    return;
  }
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
  for (size_t removed = 0;; ++removed) {
    const auto items = root_.items(key);
    const auto old =
        std::ranges::find_if(items, [&](const Toml& each) { return unwanted(each.text()); });
    if (old == items.end()) return removed;
    if (root_.at(key).is_array()) {
      remove_value(range_of(*old));
    } else {
      splice(range_of(*old), "[]");
    }
  }
}

}  // namespace envctl
