#include "manifest/manifest.hpp"

#include <set>

#include "base/files.hpp"
#include "manifest/record_file.hpp"
#include "spec/builtin.hpp"

namespace envctl {
namespace {

// These have readers of their own. Only the first can be extended.
bool is_fixed_table(std::string_view name) {
  return name == "cuda.toml" || name == "imports.toml" || name == "libraries.toml" ||
         name == "conda-names.toml" || name == "indexes.toml";
}

bool is_for_all_archs(std::string_view name) {
  return name.ends_with(".toml") && !is_fixed_table(name) && !name.starts_with("packages/") &&
         !name.starts_with(names_of(Arch::aarch64).name);
}

Toml table_for(Arch arch, std::string_view name) {
  const ArchNames names = names_of(arch);
  std::string text = replace_all(builtin_text(name), "{machine}", names.machine);
  text = replace_all(text, "{conda-platform}", names.conda);
  text = replace_all(text, "{cuda-target}", names.cuda_target);
  return Toml::parse(text, fmt::format("manifests/{}", name));
}

std::vector<Wish> read_wishes(const Toml& parent) {
  std::vector<Wish> wishes;
  for (const Toml& table : parent.items("wish")) {
    table.allow_only({"spec", "when", "otherwise"});
    wishes.push_back({table.at("spec").as<Requirement>(), normalize_name(table.text("when")),
                      table.text("otherwise")});
  }
  return wishes;
}

Profile read_profile(const Toml& table) {
  table.allow_only({"name", "summary", "depends", "constrains", "provides", "wish", "gpus",
                    "proofs", "evidence", "notice"});
  Profile profile{.name = normalize_name(table.at("name").text()),
                  .summary = table.text("summary"),
                  .depends = read_dependencies(table, "depends"),
                  .constrains = read_dependencies(table, "constrains"),
                  .provides = table.list<Capability>("provides"),
                  .wishes = read_wishes(table),
                  .gpus = table.list<Gpu>("gpus"),
                  .evidence = read_evidence(table).value_or(Evidence::solved),
                  .notice = table.text("notice")};
  for (const Toml& proof : table.items("proofs")) profile.proofs.push_back(read_target(proof));
  return profile;
}

Statement read_statement(const Toml& table) {
  table.allow_only({"package", "file", "label", "depends", "reason"});
  return {table.at("package").text(), table.at("file").text(), table.at("label").text(),
          table.at("depends").text(), table.at("reason").text()};
}

template <typename Item>
void replace_namesake(std::vector<Item>& items, Item item) {
  std::erase_if(items, [&](const Item& old) { return old.name == item.name; });
  items.push_back(std::move(item));
}

std::set<Path> files_of_manifest(const Path& folder) {
  if (!is_folder(folder)) {
    throw Error("the manifest `{}` is not a directory", folder)
        .hint("name a directory of TOML files; `envctl manifest add --manifest DIR` makes one");
  }
  std::set<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const Path& path = entry.path();
    const bool fixed = is_fixed_table(path.lexically_relative(folder).native());
    if (path.extension() == ".toml" && !fixed) files.insert(path);
  }
  return files;
}

}  // namespace

void StackNames::add(const Toml& file) {
  const auto extend = [&](Strings& list, std::string_view key) {
    std::ranges::move(file.strings(key), std::back_inserter(list));
  };
  extend(stack, "stack");
  extend(held, "held");
  extend(family, "family");
  extend(followers, "followers");
  extend(guarded, "guarded");
  extend(on_demand, "on-demand");
  extend(measured, "measured");
  extend(shared_sonames, "shared-sonames");
  extend(installers, "installers");
  for (const auto& [lists, key] : {std::pair{&brings, "brings"}, {&one_copy, "one-copy"}}) {
    const Toml* table = file.find(key);
    for (const Toml& list : table != nullptr ? table->members() : std::span<const Toml>()) {
      for (const Toml& item : list.items()) (*lists)[list.key()].push_back(item.text());
    }
  }
  if (file.find("pythons") != nullptr) pythons = to_strings(file.list<Version>("pythons"));
  for (auto& [name, package] : file.string_map("found-as")) found_as[name] = std::move(package);
  for (auto& [name, package] : file.string_map("conda-names"))
    conda_names[name] = std::move(package);
  for (const Toml& set : file.items("interchangeable")) {
    Strings& members = interchangeable.emplace_back();
    for (const Toml& each : set.items()) members.push_back(normalize_name(each.text()));
  }
}

bool StackNames::is_brought(const std::string& name, const Strings& present) const {
  return glob_match_any(guarded, name) && std::ranges::any_of(brings, [&](const auto& each) {
           return contains(present, each.first) && glob_match_any(each.second, name);
         });
}

void Manifest::add(const Toml& file, const Path& folder) {
  file.require_format(kManifestFormat);
  file.allow_only(
      {"format",         "package",   "rule",     "profile",     "statement",       "selftest",
       "stack",          "held",      "family",   "guarded",     "on-demand",       "measured",
       "shared-sonames", "pythons",   "found-as", "conda-names", "interchangeable", "installers",
       "brings",         "followers", "one-copy", "wish",        "checkout"});
  for (const Toml& table : file.items("package")) {
    Record record = read_record(table);
    if (!record.suits(arch())) continue;
    if (record.source() == Source::path && !folder.empty()) {
      std::get<LocalPath>(record.origin).path =
          absolute_path(fs::absolute(record.location(), folder)).native();
    }
    for (Record& each : with_other_wheels(std::move(record), table)) {
      if (!folder.empty()) site_files_.insert(each.file);
      add(std::move(each));
    }
  }
  for (const Toml& table : file.items("rule")) rules_.push_back(Rule::read(table));
  for (const Toml& table : file.items("profile")) replace_namesake(profiles, read_profile(table));
  for (const Toml& table : file.items("statement")) statements.push_back(read_statement(table));
  for (const Toml& table : file.items("selftest")) {
    SelfTest test = SelfTest::read(table);
    test.script =
        folder.empty() ? std::string(builtin_text(test.file)) : read_text(folder / test.file);
    replace_namesake(selftests, std::move(test));
  }
  for (const Toml& table : file.items("checkout"))
    replace_namesake(checkouts, Checkout::read(table));
  std::ranges::move(read_wishes(file), std::back_inserter(wishes_));
  names.add(file);
}

std::string records_folder(Arch arch) {
  return arch == Arch::x86_64 ? "packages" : fmt::format("{}/packages", arch);
}

Manifest Manifest::load(Arch arch, std::span<const Path> folders) {
  Manifest manifest;
  manifest.records_ = RecordTable(arch);
  const std::string records = records_folder(arch) + "/";
  for (const EmbeddedFile& file : builtin_manifest_files()) {
    const std::string_view name = file.name;
    const bool may_be_pure = name.starts_with("packages/pypi/") && arch != Arch::x86_64 &&
                             contains(file.bytes(), "-any.whl");
    if (name.starts_with(records) || may_be_pure) {
      manifest.records_.add_unread(file);
    } else if (is_for_all_archs(name)) {
      manifest.add(table_for(arch, name));
    }
  }
  // It comes last, since its rules amend the others.
  if (arch != Arch::x86_64) manifest.add(table_for(arch, fmt::format("{}/rules.toml", arch)));
  for (const Path& folder : folders) {
    extend_cuda_table(folder);
    for (const Path& file : files_of_manifest(folder)) manifest.add(Toml::read(file), folder);
  }
  return manifest;
}

const Record* Manifest::find(const Record& record) const {
  const auto has_its_version = [&](const Strings& /*names*/, const Version& version) {
    return version == record.version;
  };
  for (const Record* each : offering(record.key(), has_its_version)) {
    if (same_identity(*each, record)) return each;
  }
  return nullptr;
}

std::optional<std::string> Manifest::likely_meant(std::string_view name) const {
  Strings known;
  for (const Record* record : records_but_conda()) known.push_back(record->name);
  return contains(known, name) ? std::nullopt : closest(name, known);
}

void Manifest::apply_rules(Record& record) const {
  for (const Rule& rule : rules_) rule.apply(record);
}

std::vector<Dependency> Manifest::preferences_of(const Record& record) const {
  std::vector<Dependency> preferences;
  for (const Rule& rule : rules_)
    std::ranges::move(rule.preferences_of(record), std::back_inserter(preferences));
  return preferences;
}

std::vector<Wish> Manifest::wishes_of(const Profile* profile,
                                      const std::vector<Requirement>& packages) const {
  const Profile none;
  const Profile& own = profile != nullptr ? *profile : none;
  std::vector<Wish> wishes = wishes_;
  std::erase_if(wishes,
                [&](const Wish& each) { return contains(own.wishes, each.when, &Wish::when); });
  wishes.insert(wishes.end(), own.wishes.begin(), own.wishes.end());
  const auto name_of = [](const Dependency& each) { return each.requirement.name; };
  std::erase_if(wishes, [&](const Wish& each) {
    return !each.when.empty() && !contains(packages, each.when, &Requirement::name) &&
           !contains(own.depends, each.when, name_of);
  });
  return wishes;
}

const Profile& Manifest::profile(std::string_view name) const {
  Strings known;
  for (const Profile& each : profiles) {
    if (each.name == normalize_name(trim(name))) return each;
    known.push_back(each.name);
  }
  std::ranges::sort(known);
  const auto near = closest(name, known);
  throw Error("there is no profile `{}`", name)
      .hint("{}the profiles are {}; `envctl profiles` describes them",
            near ? fmt::format("did you mean `{}`? All ", *near) : "", fmt::join(known, ", "))
      .about(normalize_name(name));
}

bool Manifest::guards(std::string_view name) const {
  return contains(names.stack, name) || glob_match_any(names.guarded, name);
}

bool Manifest::is_on_indexes(std::string_view name) const {
  if (name.starts_with(kCondaPrefix)) return false;
  if (guards(name))
    return glob_match_any(names.on_demand, name) && !names.found_as.contains(std::string(name));
  // A site's manifest may define a capability without guarding it.
  const auto offers = offering(name);
  return offers.empty() || std::ranges::any_of(offers, [&](const Record* each) {
           return contains(each->distributions(), name, &Capability::name);
         });
}

bool Manifest::guards(const Record& record) const {
  return guards(record.key()) ||
         std::ranges::any_of(record.provides, [&](const Capability& c) { return guards(c.name); });
}

}  // namespace envctl
