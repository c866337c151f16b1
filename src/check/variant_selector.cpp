#include "check/variant_selector.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"

namespace envctl::check {
namespace {

std::optional<Version> installed_version(const VariantSelector& selector,
                                         const Inventory& inventory) {
  const Package* package = inventory.package(selector.package);
  if (package == nullptr) return std::nullopt;
  if (selector.file.empty()) return Version::try_parse(package->distribution.version);
  const Path path = package->site->folder / selector.file;
  const std::string text = ::access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
  // KEY = '12.4', or KEY: Optional[str] = '12.4'
  for (const std::string_view line : split_lines(text)) {
    const auto [left, right] = split_once(line, "=");
    const std::string_view value = trim(right);
    if (trim(split_once(left, ":").first) == selector.key && value.size() > 2 &&
        (value[0] == '\'' || value[0] == '"')) {
      return Version::try_parse(value.substr(1, value.size() - 2));
    }
  }
  return std::nullopt;
}

/// Both 2.1.0 and 21 name torch 2.1.0.
bool names_version(const std::string& number, const Version& version) {
  const std::string digits = replace_all(number, ".", "");
  return digits == fmt::format("{}{}", version.part(0), version.part(1)) ||
         digits == fmt::format("{}{}{}", version.part(0), version.part(1), version.part(2));
}

/// The newest build of the same major release that is not newer, or else the oldest one.
std::string nearest_number(const Strings& offered, const Version& version) {
  const std::string major = version.leading(1);
  std::map<uint64_t, std::string> by_minor;
  for (const std::string& number : offered) {
    if (!number.starts_with(major)) continue;
    if (const auto minor = parse_number(replace_all(number.substr(major.size()), ".", "")))
      by_minor.emplace(*minor, number);
  }
  if (by_minor.empty()) return "";
  const auto newer = by_minor.upper_bound(version.part(1));
  return (newer == by_minor.begin() ? newer : std::prev(newer))->second;
}

}  // namespace

std::optional<VariantChoice> select_variant(const VariantSelector& selector, const Strings& offered,
                                            const Package& user, const Subject& subject,
                                            const Inventory& inventory) {
  if (offered.empty()) return std::nullopt;
  if (const auto name = selector.variables.find(user.distribution.name);
      name != selector.variables.end()) {
    const std::string value = subject.variable(name->second);
    if (!value.empty()) {
      return VariantChoice{fmt::format("{} (from {})", value, name->second),
                           contains(offered, value) ? value : ""};
    }
  }
  const auto version = installed_version(selector, inventory);
  if (!version) return std::nullopt;
  const auto has_minor = [&](const std::string& number) {
    return number.size() > version->leading(1).size();
  };
  if (std::ranges::none_of(offered, has_minor)) return std::nullopt;

  VariantChoice choice{version->without_local().str()};
  for (const std::string& number : offered) {
    if (names_version(number, *version)) choice.number = number;
  }
  const bool exact = std::ranges::any_of(
      selector.exact, [&](const Requirement& requirement) { return user.meets(requirement); });
  if (choice.number.empty() && selector.same_major && !exact)
    choice.number = nearest_number(offered, *version);
  return choice;
}

}  // namespace envctl::check
