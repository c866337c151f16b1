#include "manifest/layout.hpp"

#include "base/files.hpp"

namespace envctl {
namespace {

template <typename Item>
void append_new(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (!contains(items, item)) items.push_back(item);
  }
}

void overlay(StringMap& values, const StringMap& more) {
  for (const auto& [name, value] : more) values[name] = value;
}

// A lock may come from anyone, and nothing in it may write outside the generation.
void require_inside(const Toml& table, const Layout& layout) {
  Strings paths{layout.glibc, layout.driver};
  std::erase(paths, "");
  for (const StringMap* pairs : {&layout.move, &layout.links}) {
    for (const auto& [from, to] : *pairs) paths.insert(paths.end(), {from, to});
  }
  for (const auto& [path, text] : layout.texts) paths.push_back(path);
  for (const std::string& path : paths) {
    if (is_contained(path)) continue;
    throw table.error(fmt::format("`{}` is not a path within the environment", path))
        .hint("write it with no `..` and no slash at either end");
  }
}

}  // namespace

void Layout::merge(const Layout& other) {
  overlay(variables, other.variables);
  overlay(defaults, other.defaults);
  overlay(program_defaults, other.program_defaults);
  overlay(move, other.move);
  overlay(links, other.links);
  overlay(texts, other.texts);
  append_new(preload, other.preload);
  append_new(only, other.only);
  append_new(exclude, other.exclude);
  append_new(edits, other.edits);
  append_new(libraries, other.libraries);
  append_new(toolkit, other.toolkit);
  append_new(driver_branches, other.driver_branches);
  skip_activation |= other.skip_activation;
  verbatim |= other.verbatim;
  if (!other.glibc.empty()) glibc = other.glibc;
  if (!other.driver.empty()) driver = other.driver;
}

Layout read_layout(const Toml& table) {
  table.allow_only({"variables", "defaults", "program-defaults", "skip-activation", "preload",
                    "only", "exclude", "move", "links", "texts", "edits", "verbatim", "libraries",
                    "toolkit", "glibc", "driver", "driver-branches"});
  Layout layout{.variables = table.string_map("variables"),
                .defaults = table.string_map("defaults"),
                .program_defaults = table.string_map("program-defaults"),
                .skip_activation = table.boolean("skip-activation"),
                .preload = table.strings("preload"),
                .only = table.strings("only"),
                .exclude = table.strings("exclude"),
                .move = table.string_map("move"),
                .links = table.string_map("links"),
                .texts = table.string_map("texts"),
                .verbatim = table.boolean("verbatim"),
                .libraries = table.strings("libraries"),
                .toolkit = table.strings("toolkit"),
                .glibc = table.text("glibc"),
                .driver = table.text("driver"),
                .driver_branches = table.strings("driver-branches")};
  for (const Toml& edit : table.items("edits")) {
    edit.allow_only({"files", "from", "to"});
    layout.edits.push_back({edit.at("files").text(), edit.at("from").text(), edit.text("to")});
    if (layout.edits.back().from.empty()) throw edit.error("`from` is empty");
  }
  require_inside(table, layout);
  return layout;
}

void write_layout(TomlWriter& out, std::string_view name, const Layout& layout) {
  Strings edits;
  for (const Layout::Edit& edit : layout.edits) {
    edits.push_back(
        toml_inline_table({{"files", edit.files}, {"from", edit.from}, {"to", edit.to}}));
  }
  out.table(name)
      .string_map("variables", layout.variables)
      .string_map("defaults", layout.defaults)
      .string_map("program-defaults", layout.program_defaults)
      .flag("skip-activation", layout.skip_activation)
      .strings("preload", layout.preload)
      .strings("only", layout.only)
      .strings("exclude", layout.exclude)
      .string_map("move", layout.move)
      .string_map("links", layout.links)
      .string_map("texts", layout.texts)
      .list("edits", edits)
      .flag("verbatim", layout.verbatim)
      .strings("libraries", layout.libraries)
      .strings("toolkit", layout.toolkit)
      .text("glibc", layout.glibc)
      .text("driver", layout.driver)
      .strings("driver-branches", layout.driver_branches);
}

}  // namespace envctl
