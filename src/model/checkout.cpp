#include "model/checkout.hpp"

namespace envctl {

Checkout Checkout::read(const Toml& table) {
  table.allow_only({"name", "title", "repository", "revision", "notice", "flags"});
  Checkout checkout{normalize_name(table.at("name").text()), table.at("title").text(),
                    table.at("repository").text(), table.at("revision").text(),
                    table.text("notice")};
  for (const Toml& each : table.items("flags")) {
    each.allow_only({"without", "add"});
    checkout.flags.push_back({each.strings("without"), each.strings("add")});
  }
  return checkout;
}

std::string Checkout::revision_for(const Lock& lock) const {
  return fill_pattern(revision, [&](std::string_view package) {
    return lock.version_of(package).value_or(Version()).without_local().str();
  });
}

Strings Checkout::flags_for(const Lock& lock) const {
  const auto is_locked = [&](const std::string& each) { return lock.provider_of(each) != nullptr; };
  Strings needed;
  for (const auto& [without, words] : flags) {
    if (std::ranges::none_of(without, is_locked))
      needed.insert(needed.end(), words.begin(), words.end());
  }
  return needed;
}

}  // namespace envctl
