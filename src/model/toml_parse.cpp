#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 32
// toml++ checks its own assumptions with assert, and some fail on malformed input.
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include "base/files.hpp"
#include "model/toml.hpp"

namespace envctl {

struct TomlConverter {
  std::string_view source;
  std::shared_ptr<const std::string> origin;

  // `3.10` must not become 3.1, so a float is taken from the source rather than from its value.
  std::string as_written(const Toml::Extent& extent) const {
    std::string_view line = split_lines(source).at(extent.line - 1);
    for (uint32_t column = 1; column < extent.column && !line.empty(); ++column) {
      line.remove_prefix(1);
      while (!line.empty() && (line[0] & 0xC0) == 0x80) line.remove_prefix(1);
    }
    return std::string(line.substr(0, extent.end_column - extent.column));
  }

  Toml convert(const toml::node& node, std::string_view key) const {
    Toml value;
    value.key_ = key;
    value.origin_ = origin;
    const toml::source_region& region = node.source();
    value.extent_ = {region.begin.line, region.begin.column, region.end.line, region.end.column};
    if (const auto* table = node.as_table()) {
      value.children_.reserve(table->size());
      for (const auto& [name, child] : *table)
        value.children_.push_back(convert(child, name.str()));
    } else if (const auto* array = node.as_array()) {
      value.kind_ = Toml::Kind::array;
      value.children_.reserve(array->size());
      for (const toml::node& child : *array) value.children_.push_back(convert(child, key));
    } else if (const auto* string = node.as_string()) {
      value.kind_ = Toml::Kind::string;
      value.text_ = string->get();
    } else if (const auto* boolean = node.as_boolean()) {
      value.kind_ = Toml::Kind::boolean;
      value.text_ = boolean->get() ? "true" : "false";
    } else if (node.is_number()) {
      value.kind_ = Toml::Kind::number;
      const auto* integer = node.as_integer();
      value.text_ = integer != nullptr ? std::to_string(integer->get()) : as_written(value.extent_);
    } else {
      value.kind_ = Toml::Kind::date;
    }
    return value;
  }
};

namespace {

// toml++ limits nested brackets but not `a.a.a…`, which it takes apart by recursion.
void refuse_deep_keys(std::string_view text, const std::string& origin) {
  constexpr size_t kMaxDots = 2000;
  size_t dots = 0;
  for (const char c : text) {
    dots = c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > kMaxDots) throw Error("{}: a line has more than {} dots", origin, kMaxDots);
  }
}

}  // namespace

Toml Toml::parse(std::string_view text, std::string origin) {
  refuse_deep_keys(text, origin);
  const TomlConverter converter{text, std::make_shared<const std::string>(std::move(origin))};
  try {
    return converter.convert(toml::parse(text), "");
  } catch (const toml::parse_error& error) {
    throw Error("{}:{}: not valid TOML: {}", *converter.origin, error.source().begin.line,
                error.description())
        .hint("correct that line; text and versions go in double quotes");
  }
}

Toml Toml::read(const Path& path) {
  return parse(read_text(path), path.native());
}

}  // namespace envctl
