#include "project/index.hpp"

#include <array>

#include "spec/builtin.hpp"
#include "spec/requirement.hpp"

namespace envctl {
namespace {

constexpr std::array<std::string_view, 3> kIndexKinds{"extra", "main", "find-links"};

std::optional<Index::Kind> index_kind_named(std::string_view name) {
  const auto* const found = std::ranges::find(kIndexKinds, name);
  if (found == kIndexKinds.end()) return std::nullopt;
  return static_cast<Index::Kind>(found - kIndexKinds.begin());
}

Index read_index(const Toml& value) {
  Index index{.name = normalize_name(value.key())};
  if (index.name.empty() || index.name.find_first_of(" \t\r\n") != std::string::npos) {
    throw value.error("the name of an index must be one word")
        .hint("call it `pytorch`, for example");
  }
  if (value.is_table()) {
    value.allow_only({"url", "kind", "packages"});
    for (const Requirement& each : value.list<Requirement>("packages")) {
      if (each.str() != each.name || each.is_conda()) {
        throw value.at("packages")
            .error(fmt::format("`{}` is not the name of a Python package", each.str()))
            .hint("put only names here; versions belong in the `packages` at the top of the file");
      }
      index.packages.push_back(each.name);
    }
    if (const Toml* written = value.find("kind")) {
      const auto kind = index_kind_named(normalize_name(trim(written->text())));
      if (!kind) {
        throw written->error(fmt::format("unknown kind of index `{}`", written->text()))
            .hint("write one of: {}", fmt::join(kIndexKinds, ", "));
      }
      index.kind = *kind;
    }
  }
  index.url = trim((value.is_table() ? value.at("url") : value).text());
  if (index.url.empty()) {
    throw value.error(fmt::format("the index `{}` has an empty `url`", index.name))
        .hint("write its address, or the path of a directory");
  }
  return index;
}

}  // namespace

Index Index::parse(std::string_view text) {
  const auto [name, after_name] = split_once(text, " ");
  const auto [kind, after_kind] = split_once(after_name, " ");
  const auto [packages, url] = split_once(after_kind, " ");
  Index index{std::string(name), std::string(url), index_kind_named(kind).value_or(Kind::extra)};
  for (const std::string_view each : split(packages, ',')) {
    if (each != "*") index.packages.emplace_back(each);
  }
  return index;
}

std::string Index::str() const {
  return fmt::format("{} {} {} {}", name, kIndexKinds.at(static_cast<size_t>(kind)),
                     packages.empty() ? "*" : fmt::to_string(fmt::join(packages, ",")),
                     without_tokens(without_credentials(url)));
}

std::string Index::toml() const {
  std::string text = "{ url = " + toml_string(url);
  if (kind != Kind::extra) {
    text += ", kind = " + toml_string(kIndexKinds.at(static_cast<size_t>(kind)));
  }
  if (!packages.empty()) text += ", packages = " + toml_strings(packages);
  return text + " }";
}

bool is_known_as(std::string_view key, std::string_view address) {
  static const Toml table = builtin_table("indexes.toml");
  return glob_match_any(table.strings(key), without_credentials(address));
}

Indexes read_indexes(const Toml& project) {
  const Toml* table = project.find("indexes");
  if (table == nullptr) return {};
  Indexes indexes;
  for (const Toml& value : table->members()) {
    Index index = read_index(value);
    for (const std::string& package : index.packages) {
      const Index* other = index_of(indexes, package);
      if (other == nullptr) continue;
      throw value
          .error(
              fmt::format("`{}` is tied to both `{}` and `{}`", package, other->name, index.name))
          .hint("keep it in the `packages` of one index");
    }
    if (index.kind == Index::Kind::main && contains(indexes, Index::Kind::main, &Index::kind)) {
      throw value.error("only one index can be `main`").hint("make the others `extra`");
    }
    indexes.push_back(std::move(index));
  }
  return indexes;
}

const Index* index_of(const Indexes& indexes, std::string_view package) {
  const auto found = std::ranges::find_if(
      indexes, [&](const Index& each) { return contains(each.packages, package); });
  return found != indexes.end() ? &*found : nullptr;
}

const Index* index_of(const Indexes& indexes, std::string_view package, std::string_view version) {
  if (const Index* tied = index_of(indexes, package); tied != nullptr || !contains(version, "+"))
    return tied;
  const auto found = std::ranges::find_if(
      indexes, [&](const Index& each) { return contains(each.followers, package); });
  return found != indexes.end() ? &*found : nullptr;
}

}  // namespace envctl
