#include "check/variants.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/files.hpp"

namespace envctl::check {
namespace {

/// A path taken apart: `x/libops_cuda124.so` has the key "x libops" and the number 124 after
/// "cuda".
struct VariantName {
  std::string key;
  /// The path without `.so` and what follows, in which copies of one build agree.
  std::string_view stem;
  /// Each number, by the word before it.
  std::map<std::string, std::string> numbers;
  bool has_word = false;
  bool has_tag = false;
  bool foreign = false;
};

VariantName parse_variant_name(std::string_view path) {
  const VariantRules& rules = library_facts().variants;
  const size_t start = path.rfind('/') + 1;
  VariantName name{.stem =
                       path.substr(0, std::min({path.find(".so", start), path.find(".abi3.", start),
                                                path.find(".cpython-", start)}))};
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  const std::string_view text = name.stem;
  std::string word;
  for (size_t at = 0, end = 1; at < text.size(); at = end++) {
    if (is_digit(text[at])) {
      const auto continues = [&] {
        return is_digit(text[end]) ||
               (text[end] == '.' && end + 1 < text.size() && is_digit(text[end + 1]));
      };
      while (end < text.size() && continues()) ++end;
      name.numbers.emplace(word, text.substr(at, end - at));
    } else if (is_letter(text[at])) {
      while (end < text.size() && is_letter(text[end])) ++end;
      word = lower(text.substr(at, end - at));
      const bool foreign = contains(rules.foreign_words, word);
      const bool known = foreign || contains(rules.words, word);
      // The package's own name tells no builds apart.
      name.foreign |= foreign && at != 0;
      name.has_word |= known && at != 0;
      if (!known) name.key += word + " ";
    } else if (text[at] == '.' && at >= start) {
      name.has_tag = true;
      break;
    }
  }
  return name;
}

struct Member {
  Root root;
  VariantName name;
};

/// Whether two of them need different releases of one library, such as libavutil.so.57 and .58.
bool need_different_releases(const std::vector<Member>& members) {
  const auto without_digits = [](std::string_view soname) {
    std::string text(soname);
    std::erase_if(text, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    return text;
  };
  const auto& first = members.front().root.binary->file->object->needed();
  return std::ranges::any_of(members, [&](const Member& member) {
    return std::ranges::any_of(member.root.binary->file->object->needed(), [&](auto soname) {
      return !contains(first, soname) && contains(first, without_digits(soname), without_digits);
    });
  });
}

/// The number in its name that the selector goes by, or nothing.
std::string number_of(const Member& member, const VariantSelector& selector) {
  for (const std::string& word : selector.words) {
    const auto found = member.name.numbers.find(word);
    if (found != member.name.numbers.end()) return found->second;
  }
  return "";
}

bool has_selector(const Member& member) {
  return std::ranges::any_of(library_facts().variants.selectors, [&](const auto& selector) {
    return !number_of(member, selector).empty();
  });
}

/// Names alone would also join `_sha1` with `_sha256`, and `ops_cpu` with `ops_cuda`.
bool is_family(const std::vector<Member>& members) {
  const auto differs = [&](const Member& each) { return each.name.stem != members[0].name.stem; };
  const auto is_marked = [&](const Member& each) {
    return each.name.has_tag || each.name.foreign || has_selector(each) ||
           (each.name.has_word && each.name.numbers != members[0].name.numbers);
  };
  return std::ranges::any_of(members, differs) &&
         (std::ranges::any_of(members, is_marked) || need_different_releases(members));
}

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

/// Which version in a file's name, such as the 124 of `libops_cuda124.so`, a package will ask for.
struct VariantChoice {
  std::string wanted;  ///< Such as "12.4".
  std::string number;  ///< One of those offered; empty if none will do.
};

/// Unset if the installation does not say what is wanted, or the numbers name only major releases.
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

}  // namespace

Variants extract_variants(std::vector<Root>& roots, const Subject& subject,
                          const Inventory& inventory) {
  std::map<std::pair<const Package*, std::string>, std::vector<Member>> groups;
  for (const Root& root : roots) {
    if (root.binary->package == nullptr || !root.binary->file->is_loadable()) continue;
    VariantName name = parse_variant_name(root.binary->name);
    groups[{root.binary->package, name.key}].push_back({root, name});
  }
  Variants variants;
  std::set<const Binary*> taken;
  for (auto& [key, members] : groups) {
    if (!is_family(members)) continue;
    std::ranges::sort(members, {}, [](const Member& each) { return each.root.binary->name; });
    for (const Member& member : members) taken.insert(member.root.binary);
    Family family;
    for (const VariantSelector& selector : library_facts().variants.selectors) {
      Strings offered;
      for (const Member& member : members) {
        const std::string number = number_of(member, selector);
        if (!number.empty() && !contains(offered, number)) offered.push_back(number);
      }
      const auto choice = select_variant(selector, offered, *key.first, subject, inventory);
      if (!choice) continue;
      if (choice->number.empty() &&
          !glob_match_any(library_facts().optional_modules, members.back().root.binary->name))
        variants.missing.push_back(
            {members.back().root.binary, &selector, choice->wanted, offered});
      std::erase_if(members, [&](const Member& member) {
        return choice->number.empty() || number_of(member, selector) != choice->number;
      });
      family.selected = true;
    }
    for (const Member& member : members) family.candidates.push_back(member.root);
    if (!members.empty()) variants.families.push_back(std::move(family));
  }
  std::erase_if(roots, [&](const Root& root) { return taken.contains(root.binary); });
  // The groups were in the order of addresses, and findings must not be.
  std::ranges::sort(variants.families, {},
                    [](const Family& family) { return family.candidates.front().binary->path; });
  std::ranges::sort(variants.missing, {},
                    [](const MissingVariant& missing) { return missing.example->path; });
  return variants;
}

bool is_foreign_variant(const Binary& binary) {
  return parse_variant_name(binary.name).foreign;
}

}  // namespace envctl::check
