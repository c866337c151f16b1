#include "model/manifest.hpp"

#include <set>
#include <tuple>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "model/builtin.hpp"

namespace envctl {
namespace {

// These have readers of their own, and cannot be extended.
bool is_fixed_table(std::string_view name) {
  return name == "cuda.toml" || name == "libraries.toml" || name == "conda-names.toml";
}

auto identity(const Record& record) {
  return std::tie(record.source, record.name, record.version.str(), record.build, record.file);
}

Profile read_profile(const Toml& table) {
  table.allow_only({"name", "summary", "depends", "constrains", "provides", "wish", "gpus",
                    "proofs", "evidence", "notice"});
  Profile profile{.name = normalize_name(table.at("name").text()),
                  .summary = table.text("summary"),
                  .depends = read_dependencies(table, "depends"),
                  .constrains = read_dependencies(table, "constrains"),
                  .provides = table.list<Capability>("provides"),
                  .gpus = table.list<Gpu>("gpus"),
                  .evidence = read_evidence(table).value_or(Evidence::solved),
                  .notice = table.text("notice")};
  for (const Toml& wish : table.items("wish")) {
    wish.allow_only({"spec", "otherwise"});
    profile.wishes.push_back({wish.at("spec").as<Requirement>(), wish.text("otherwise")});
  }
  for (const Toml& proof : table.items("proofs")) profile.proofs.push_back(read_target(proof));
  return profile;
}

Statement read_statement(const Toml& table) {
  table.allow_only({"package", "file", "label", "depends", "reason"});
  return {table.at("package").text(), table.at("file").text(), table.at("label").text(),
          table.at("depends").text(), table.at("reason").text()};
}

template <typename Item>
void move_to_end(std::vector<Item>& to, std::vector<Item>&& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

template <typename Item>
void replace_namesakes(std::vector<Item>& to, std::vector<Item>&& from) {
  for (Item& item : from) {
    std::erase_if(to, [&](const Item& old) { return old.name == item.name; });
    to.push_back(std::move(item));
  }
}

void absorb(Manifest& whole, Manifest&& part) {
  move_to_end(whole.records, std::move(part.records));
  move_to_end(whole.rules, std::move(part.rules));
  move_to_end(whole.statements, std::move(part.statements));
  move_to_end(whole.stack, std::move(part.stack));
  move_to_end(whole.guarded, std::move(part.guarded));
  move_to_end(whole.shared_sonames, std::move(part.shared_sonames));
  replace_namesakes(whole.profiles, std::move(part.profiles));
  replace_namesakes(whole.selftests, std::move(part.selftests));
}

Manifest read_builtin() {
  const auto files = builtin_manifest_files();
  std::vector<Manifest> parts(files.size());
  parallel_for(
      files.size(),
      [&](size_t i) {
        if (is_fixed_table(files[i].name) || !glob_match("**.toml", files[i].name)) return;
        parts[i].add(Toml::parse(files[i].bytes(), fmt::format("manifests/{}", files[i].name)));
      },
      std::min(usable_cpus(), 4U));
  Manifest manifest;
  size_t records = 0;
  for (const Manifest& part : parts) records += part.records.size();
  manifest.records.reserve(records);
  for (Manifest& part : parts) absorb(manifest, std::move(part));
  for (SelfTest& test : manifest.selftests) test.script = builtin_text(test.file);
  return manifest;
}

Manifest read_folder(const Path& folder) {
  if (!is_folder(folder)) {
    throw Error("the manifest `{}` is not a folder", folder)
        .hint("name a folder of TOML files; `envctl manifest add --manifest DIR` makes one");
  }
  std::set<Path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    const Path& path = entry.path();
    const bool fixed = is_fixed_table(path.lexically_relative(folder).native());
    if (path.extension() == ".toml" && !fixed) files.insert(path);
  }
  Manifest manifest;
  for (const Path& file : files) manifest.add(Toml::read(file));
  for (SelfTest& test : manifest.selftests) test.script = read_text(folder / test.file);
  for (Record& record : manifest.records) {
    if (record.source != Source::path) continue;
    record.location = absolute_path(fs::absolute(record.location, folder)).native();
  }
  return manifest;
}

}  // namespace

bool same_identity(const Record& a, const Record& b) {
  return identity(a) == identity(b);
}

void Manifest::add(const Toml& file) {
  file.require_format(kManifestFormat);
  file.allow_only({"format", "package", "rule", "profile", "statement", "selftest", "stack", "held",
                   "guarded", "shared-sonames"});
  for (const Toml& table : file.items("package")) records.push_back(read_record(table));
  for (const Toml& table : file.items("rule")) rules.push_back(Rule::read(table));
  for (const Toml& table : file.items("profile")) profiles.push_back(read_profile(table));
  for (const Toml& table : file.items("statement")) statements.push_back(read_statement(table));
  for (const Toml& table : file.items("selftest")) selftests.push_back(SelfTest::read(table));
  move_to_end(stack, file.strings("stack"));
  move_to_end(guarded, file.strings("guarded"));
  move_to_end(shared_sonames, file.strings("shared-sonames"));
}

Manifest Manifest::load(std::span<const Path> folders) {
  Manifest manifest = read_builtin();
  for (const Path& folder : folders) {
    Manifest extra = read_folder(folder);
    std::erase_if(manifest.records, [&](const Record& old) {
      return std::ranges::any_of(extra.records,
                                 [&](const Record& r) { return same_identity(r, old); });
    });
    absorb(manifest, std::move(extra));
  }
  parallel_for(
      manifest.records.size(), [&](size_t i) { manifest.apply_rules(manifest.records[i]); },
      std::min(usable_cpus(), 4U));
  return manifest;
}

Strings Manifest::stack_names() {
  return builtin_table("stack.toml").strings("stack");
}

Strings Manifest::held_names() {
  return builtin_table("stack.toml").strings("held");
}

void Manifest::apply_rules(Record& record) const {
  for (const Rule& rule : rules) rule.apply(record);
}

const Profile& Manifest::profile(std::string_view name) const {
  Strings names;
  for (const Profile& each : profiles) {
    if (each.name == normalize_name(trim(name))) return each;
    names.push_back(each.name);
  }
  std::ranges::sort(names);
  const auto near = closest(name, names);
  throw Error("there is no profile `{}`", name)
      .hint("{}the profiles are {}; `envctl profiles` describes them",
            near ? fmt::format("did you mean `{}`? All ", *near) : "", fmt::join(names, ", "));
}

bool Manifest::guards(std::string_view name) const {
  return contains(stack, name) || glob_match_any(guarded, name);
}

bool Manifest::guards(const Record& record) const {
  return guards(record.key()) ||
         std::ranges::any_of(record.provides, [&](const Capability& c) { return guards(c.name); });
}

}  // namespace envctl
