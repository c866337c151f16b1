#include "model/recipe.hpp"

namespace envctl {

Recipe read_recipe(const Toml& table) {
  table.allow_only({"variables"});
  return {.variables = table.string_map("variables")};
}

void write_recipe(TomlWriter& out, std::string_view name, const Recipe& recipe) {
  out.table(name).string_map("variables", recipe.variables);
}

}  // namespace envctl
