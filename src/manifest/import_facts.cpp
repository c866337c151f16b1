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
                     .costly = file.strings("costly"),
                     .scanners = file.strings("scanners"),
                     .blame = file.string_map("blame"),
                     .variables = file.string_map("variables"),
                     .providers = file.string_map("providers"),
                     .removed = file.string_map("removed"),
                     .home = file.string_map("home"),
                     .companions = file.string_map("companions"),
                     .gpu_builds = file.string_map("gpu-builds"),
                     .python_published = file.at("python").string_map("published")};
    for (const auto& [lists, key] : {std::pair{&read.also, "also"}, {&read.starts, "starts"}}) {
      for (const Toml& each : file.at(key).members())
        (*lists)[each.key()] = file.at(key).strings(each.key());
    }
    const Toml removed = file.at("python").at("removed");
    for (const Toml& series : removed.members()) {
      for (const std::string& module : removed.strings(series.key())) {
        read.removed_from_python.push_back(module);
        read.removed[module] = "python<" + series.key();
      }
    }
    for (const Toml& each : file.items("needs"))
      read.needs.push_back({each.text("title"), each.strings("words"), each.text("fix")});
    for (const std::string& module : file.strings("same-name"))
      read.providers[module] = normalize_name(module);
    return read;
  }();
  return facts;
}

}  // namespace envctl
