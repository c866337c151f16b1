#include "model/layout.hpp"

namespace envctl {

void Layout::merge(const Layout& other) {
  for (const auto& [name, value] : other.variables) variables[name] = value;
  preload.insert(preload.end(), other.preload.begin(), other.preload.end());
}

Layout read_layout(const Toml& table) {
  table.allow_only({"variables", "preload"});
  return {.variables = table.string_map("variables"), .preload = table.strings("preload")};
}

void write_layout(TomlWriter& out, std::string_view name, const Layout& layout) {
  out.table(name).string_map("variables", layout.variables).strings("preload", layout.preload);
}

}  // namespace envctl
