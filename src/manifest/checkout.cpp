#include "manifest/checkout.hpp"

#include "spec/requirement.hpp"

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

}  // namespace envctl
