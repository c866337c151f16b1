#include "manifest/import_facts.hpp"

#include "spec/builtin.hpp"
#include "spec/requirement.hpp"

namespace envctl {

bool ImportFacts::is_well_known(std::string_view package) const {
  return std::ranges::any_of(
      providers, [&](const auto& each) { return split_once(each.second, "<").first == package; });
}

const ImportFacts& import_facts() {
  static const ImportFacts facts = [] {
    const Toml file = builtin_table("imports.toml");
    ImportFacts read{.strays = file.strings("strays"),
                     .taken_for_granted = file.strings("taken-for-granted"),
                     .blame = file.string_map("blame"),
                     .variables = file.string_map("variables"),
                     .providers = file.string_map("providers"),
                     .removed_from_python = file.at("python").strings("removed"),
                     .python_published = file.at("python").string_map("published")};
    for (const Toml& each : file.at("also").members())
      read.also[each.key()] = file.at("also").strings(each.key());
    for (const Toml& each : file.items("needs"))
      read.needs.push_back({each.text("title"), each.strings("words"), each.text("fix")});
    for (const std::string& module : file.strings("same-name"))
      read.providers[module] = normalize_name(module);
    return read;
  }();
  return facts;
}

}  // namespace envctl
