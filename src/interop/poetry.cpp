#include "interop/poetry.hpp"

#include "base/files.hpp"

namespace envctl {
namespace {

std::string pip_range(std::string_view clause) {
  if (clause == "*") return "";
  if (clause.starts_with("~=") || clause.find_first_of("<>=!") == 0) return std::string(clause);
  if (clause.find_first_of("^~") != 0) return fmt::format("=={}", clause);
  const Version least = Version::parse(clause.substr(1));
  std::vector<uint64_t> next = least.release();
  // The number that may not change: the first that is not 0, or the second.
  const auto fixed = clause[0] == '^' ? std::find_if(next.begin(), next.end() - 1, std::identity())
                                      : next.begin() + (next.size() > 1 ? 1 : 0);
  ++*fixed;
  return fmt::format(">={},<{}", least.str(), fmt::join(next.begin(), fixed + 1, "."));
}

std::string condition_of(const Toml& choice) {
  Strings conditions;
  const std::string pythons = poetry_range(choice.text("python"));
  for (const std::string_view clause : split(pythons, ',')) {
    const size_t digits = clause.find_first_of("0123456789");
    if (digits == std::string_view::npos) continue;
    const bool is_full = std::ranges::count(clause, '.') > 1;
    conditions.push_back(fmt::format("python{}_version {} '{}'", is_full ? "_full" : "",
                                     clause.substr(0, digits), clause.substr(digits)));
  }
  if (choice.find("platform") != nullptr)
    conditions.push_back(fmt::format("sys_platform == '{}'", choice.text("platform")));
  if (choice.find("markers") != nullptr) conditions.push_back("(" + choice.text("markers") + ")");
  return fmt::to_string(fmt::join(conditions, " and "));
}

class PoetryReader {
 public:
  PoetryReader(const Toml& poetry, const Path& folder, const TextSource& source, PackageList& list)
      : poetry_(poetry), folder_(folder), source_(source), list_(list) {}

  void read(const PyprojectParts& parts) {
    for (const Toml& each : poetry_.items("source")) {
      if (each.find("url") != nullptr && each.text("priority") != "explicit") add_index(each);
    }
    const Toml* extras = poetry_.find("extras");
    for (const std::string& extra : extras != nullptr ? parts.extras : Strings())
      std::ranges::transform(extras->at(extra).items(), std::back_inserter(optional_),
                             [](const Toml& each) { return normalize_name(each.text()); });
    if (const Toml* table = poetry_.find("dependencies")) add_all(*table);
    for (const std::string& group : parts.groups) {
      if (const Toml* table = poetry_group(poetry_, group)) add_all(*table);
    }
  }

 private:
  Index& add_index(const Toml& source) {
    read_requirement_line("--extra-index-url " + source.at("url").text(), source.place(), folder_,
                          source_, list_);
    return list_.indexes.back();
  }

  void tie(const std::string& package, const Toml& name) {
    const auto sources = poetry_.items("source");
    const auto found = std::ranges::find(sources, lower(name.text()),
                                         [](const Toml& each) { return lower(each.text("name")); });
    if (lower(name.text()) == "pypi") return;
    if (found == sources.end())
      throw name.error(fmt::format("there is no source `{}`", name.text()))
          .hint("add it as a `[[tool.poetry.source]]`");
    const auto [place, is_new] = tied_.try_emplace(name.text(), list_.indexes.size());
    (is_new ? add_index(*found) : list_.indexes[place->second]).packages.push_back(package);
  }

  void add_all(const Toml& table) {
    for (const Toml& package : table.members()) {
      for (const Toml& choice : package.items())
        with_context(choice.place(), [&] { add(normalize_name(package.key()), choice); });
    }
  }

  void add(const std::string& name, const Toml& choice) {
    Requirement wanted{.name = name,
                       .versions = Specifier::parse(poetry_range(
                           choice.is_table() ? choice.text("version") : choice.text()))};
    PackageList::Item item{.place = choice.place(), .folder = folder_};
    if (choice.is_table()) {
      if (choice.boolean("optional") && !contains(optional_, name)) return;
      wanted.extras = choice.strings("extras");
      wanted.marker = condition_of(choice);
      wanted.url = choice.text("url");
      if (choice.find("git") != nullptr)
        wanted.url = git_url(choice.text("git"),
                             choice.text("rev") + choice.text("tag") + choice.text("branch"),
                             choice.text("subdirectory"));
      if (choice.find("path") != nullptr)
        wanted.url = absolute_path(fs::absolute(choice.text("path"), folder_)).native();
      if (!wanted.url.empty()) wanted.versions = {};
      item.editable = choice.boolean("develop") && choice.find("path") != nullptr;
      if (const Toml* source = choice.find("source")) tie(name, *source);
    }
    item.text = wanted.str();
    (name == "python" ? list_.constraints : list_.items).push_back(std::move(item));
  }

  const Toml& poetry_;
  const Path& folder_;
  const TextSource& source_;
  PackageList& list_;
  /// Those that the chosen extras ask for.
  Strings optional_;
  std::map<std::string, size_t> tied_;
};

}  // namespace

std::string poetry_range(std::string_view text) {
  Strings clauses;
  std::string waiting;
  const std::string last = replace_all(text.substr(text.rfind('|') + 1), ",", " ");
  for (const std::string_view word : split_words(last)) {
    waiting += word;
    if (word.find_first_not_of("<>=!~^") != std::string_view::npos)
      clauses.push_back(pip_range(std::exchange(waiting, {})));
  }
  std::erase(clauses, "");
  return fmt::to_string(fmt::join(clauses, ","));
}

const Toml* poetry_group(const Toml& poetry, const std::string& name) {
  const Toml* groups = poetry.find("group");
  if (const Toml* group = groups != nullptr ? groups->find(name) : nullptr)
    return group->find("dependencies");
  return name == "dev" ? poetry.find("dev-dependencies") : nullptr;
}

void read_poetry(const Toml& poetry, const Path& folder, const PyprojectParts& parts,
                 const TextSource& source, PackageList& list) {
  PoetryReader(poetry, folder, source, list).read(parts);
}

}  // namespace envctl
