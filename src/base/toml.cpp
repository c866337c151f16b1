#include "base/toml.hpp"

namespace envctl {
namespace {

bool same_key(std::string_view written, std::string_view key) {
  return written == key || std::ranges::equal(written, key, [](unsigned char a, char b) {
           return (a == '_' ? '-' : std::tolower(a)) == b;
         });
}

template <typename Keys>
void refuse_other_keys(const Toml& table, const Keys& keys) {
  for (const Toml& member : table.members()) {
    if (std::ranges::any_of(keys, [&](const auto& key) { return same_key(member.key(), key); }))
      continue;
    Error unknown = member.error(fmt::format("unknown key `{}`", member.key()));
    if (const auto near = closest(member.key(), Strings(keys.begin(), keys.end()))) {
      throw std::move(unknown).hint("did you mean `{}`?", *near);
    }
    throw std::move(unknown).hint("the keys here are {}",
                                  fmt::join(keys.begin(), keys.end(), ", "));
  }
}

}  // namespace

const std::string& Toml::text() const {
  if (kind_ == Kind::string || kind_ == Kind::number || kind_ == Kind::date) return text_;
  throw error(fmt::format("`{}` must be text", key_)).hint("put the value in double quotes");
}

uint64_t Toml::number() const {
  if (const auto value = parse_number(text_)) return *value;
  throw error(fmt::format("`{}` must be a whole number", key_)).hint("write digits only");
}

bool Toml::boolean() const {
  if (kind_ == Kind::boolean) return text_ == "true";
  throw error(fmt::format("`{}` must be a boolean", key_)).hint("write true or false, unquoted");
}

std::span<const Toml> Toml::items() const {
  return is_array() ? std::span(children_) : std::span(this, 1);
}

std::span<const Toml> Toml::members() const {
  if (is_table()) return children_;
  throw error(fmt::format("`{}` must be a table", key_)).hint("write `{} = {{ key = … }}`", key_);
}

const Toml* Toml::find(std::string_view key) const {
  const Toml* found = nullptr;
  for (const Toml& member : members()) {
    if (!same_key(member.key_, key)) continue;
    if (found != nullptr) {
      throw member.error(fmt::format("`{}` is given twice", key)).hint("keep one of them");
    }
    found = &member;
  }
  return found;
}

const Toml& Toml::at(std::string_view key) const {
  if (const Toml* member = find(key)) return *member;
  throw error(fmt::format("`{}` is missing", key)).hint("add `{} = …` there", key);
}

std::string Toml::text(std::string_view key) const {
  const Toml* member = find(key);
  return member != nullptr ? member->text() : "";
}

uint64_t Toml::number(std::string_view key) const {
  const Toml* member = find(key);
  return member != nullptr ? member->number() : 0;
}

bool Toml::boolean(std::string_view key, bool fallback) const {
  const Toml* member = find(key);
  return member != nullptr ? member->boolean() : fallback;
}

std::span<const Toml> Toml::items(std::string_view key) const {
  const Toml* member = find(key);
  return member != nullptr ? member->items() : std::span<const Toml>();
}

Strings Toml::strings(std::string_view key) const {
  Strings values;
  for (const Toml& item : items(key)) values.push_back(item.text());
  return values;
}

StringMap Toml::string_map(std::string_view key) const {
  StringMap values;
  if (const Toml* table = find(key)) {
    for (const Toml& member : table->members()) values[member.key_] = member.text();
  }
  return values;
}

void Toml::allow_only(std::initializer_list<std::string_view> keys) const {
  refuse_other_keys(*this, keys);
}

void Toml::allow_only(const Strings& keys) const {
  refuse_other_keys(*this, keys);
}

void Toml::require_format(uint64_t newest) const {
  if (const uint64_t format = number("format"); format > newest) {
    throw at("format")
        .error(fmt::format("format {} is newer than this envctl, which reads {}", format, newest))
        .hint("upgrade envctl")
        .with_kind(Error::Kind::newer_format);
  }
}

std::string Toml::str() const {
  if (!is_table() && !is_array()) return kind_ == Kind::string ? toml_string(text_) : text_;
  Strings parts;
  for (const Toml& each : children_)
    parts.push_back(is_array() ? each.str()
                               : fmt::format("{} = {}", toml_key(each.key_), each.str()));
  return is_array() ? fmt::format("[{}]", fmt::join(parts, ", "))
                    : fmt::format("{{ {} }}", fmt::join(parts, ", "));
}

std::string Toml::place() const {
  return fmt::format("{}:{}", *origin_, std::max(extent_.line, 1U));
}

std::string toml_key(std::string_view key) {
  const auto bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  return !key.empty() && std::ranges::all_of(key, bare) ? std::string(key) : toml_string(key);
}

std::string toml_string(std::string_view text) {
  const auto control = [](unsigned char c) { return c < 0x20 || c == 0x7F; };
  if (text.find_first_of("\"\\") != std::string_view::npos && !contains(text, "'") &&
      std::ranges::none_of(text, control)) {
    return fmt::format("'{}'", text);
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '\n') {
      quoted += "\\n";
    } else if (control(c)) {
      quoted += fmt::format("\\u{:04X}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string toml_strings(const Strings& texts) {
  Strings items;
  std::ranges::transform(texts, std::back_inserter(items), toml_string);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string toml_inline_table(const std::vector<std::pair<std::string, std::string>>& members) {
  Strings parts;
  for (const auto& [key, value] : members) {
    parts.push_back(fmt::format("{} = {}", toml_key(key), toml_string(value)));
  }
  return fmt::format("{{ {} }}", fmt::join(parts, ", "));
}

TomlWriter& TomlWriter::comment(std::string_view text) {
  out_ += fmt::format("# {}\n", text);
  return *this;
}

TomlWriter& TomlWriter::table(std::string_view name) {
  out_ += fmt::format("{}[{}]\n", out_.empty() ? "" : "\n", name);
  return *this;
}

TomlWriter& TomlWriter::array_table(std::string_view name) {
  return table(fmt::format("[{}]", name));
}

TomlWriter& TomlWriter::assign(std::string_view key, std::string_view value) {
  out_ += fmt::format("{} = {}\n", toml_key(key), value);
  return *this;
}

TomlWriter& TomlWriter::text(std::string_view key, std::string_view value) {
  return value.empty() ? *this : assign(key, toml_string(value));
}

TomlWriter& TomlWriter::number(std::string_view key, uint64_t value) {
  return value == 0 ? *this : assign(key, std::to_string(value));
}

TomlWriter& TomlWriter::flag(std::string_view key, bool value) {
  return value ? assign(key, "true") : *this;
}

TomlWriter& TomlWriter::strings(std::string_view key, const Strings& values) {
  Strings items;
  for (const std::string& value : values) items.push_back(toml_string(value));
  return list(key, items);
}

TomlWriter& TomlWriter::string_map(std::string_view key, const StringMap& values) {
  return values.empty() ? *this : assign(key, toml_inline_table({values.begin(), values.end()}));
}

TomlWriter& TomlWriter::list(std::string_view key, const Strings& items) {
  constexpr size_t kWidth = 96;
  if (items.empty()) return *this;
  const std::string one_line = fmt::format("[{}]", fmt::join(items, ", "));
  if (key.size() + one_line.size() <= kWidth) return assign(key, one_line);
  return assign(key, fmt::format("[\n  {},\n]", fmt::join(items, ",\n  ")));
}

}  // namespace envctl
