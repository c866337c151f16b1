#include "manifest/libraries.hpp"

#include "spec/builtin.hpp"

namespace envctl {
namespace {

DlopenEdge read_dlopen_edge(const Toml& table) {
  using enum DlopenEdge::Role;
  table.allow_only({"from", "role", "opens", "variable", "pattern", "otherwise"});
  const std::map<std::string, DlopenEdge::Role> roles = {
      {"part", part}, {"plugin", plugin}, {"driver", driver}};
  const auto role = roles.find(table.text("role"));
  if (role == roles.end()) throw table.error("`role` must be part, plugin or driver");
  return {table.strings("from"),  role->second,          table.strings("opens"),
          table.text("variable"), table.text("pattern"), table.text("otherwise")};
}

ApiHistory read_api_history(const Toml& table) {
  table.allow_only({"capability", "title", "soname", "since"});
  ApiHistory api{table.text("capability"), table.text("title"), table.text("soname")};
  for (const Toml& release : table.at("since").members()) {
    for (const Toml& symbol : release.items())
      api.since.emplace(symbol.text(), Version::parse(release.key()));
  }
  return api;
}

VariantRules read_variant_rules(const Toml& table) {
  table.allow_only({"words", "foreign-words", "foreign-libraries", "selector"});
  VariantRules rules{table.strings("words"), table.strings("foreign-words"),
                     table.strings("foreign-libraries")};
  for (const Toml& row : table.items("selector")) {
    row.allow_only(
        {"title", "words", "package", "file", "key", "same-major", "exact", "variables"});
    rules.selectors.push_back({row.text("title"), row.strings("words"), row.text("package"),
                               row.text("file"), row.text("key"), row.boolean("same-major"),
                               row.list<Requirement>("exact"), row.string_map("variables")});
  }
  return rules;
}

void read_library_sources(const Toml& file, LibraryFacts& facts) {
  for (const Toml& row : file.items("source")) {
    row.allow_only({"title", "sonames", "pypi", "conda", "from-site"});
    facts.sources.push_back({row.text("title"), row.strings("sonames"), row.text("pypi"),
                             row.text("conda"), row.boolean("from-site")});
  }
  for (const Toml& row : file.items("replacement")) {
    row.allow_only({"package", "avoids", "use"});
    facts.replacements.push_back({row.text("package"), row.strings("avoids"), row.text("use")});
  }
}

void read_run_time_needs(const Toml& file, LibraryFacts& facts) {
  for (const Toml& row : file.items("gpu-libraries")) {
    row.allow_only({"packages", "opens"});
    for (const Requirement& package : row.list<Requirement>("packages"))
      facts.gpu_libraries.push_back({package, row.strings("opens")});
  }
  for (const Toml& row : file.items("abi-break")) {
    row.allow_only({"package", "since", "old-texts", "new-texts"});
    facts.abi_breaks.push_back({row.text("package"), row.at("since").as<Version>(),
                                row.strings("old-texts"), row.strings("new-texts")});
  }
  for (const Toml& row : file.items("unique-runtime")) {
    row.allow_only({"title", "symbol", "unless", "otherwise"});
    facts.unique_runtimes.push_back(
        {row.text("title"), row.text("symbol"), row.text("unless"), row.text("otherwise")});
  }
  for (const Toml& row : file.items("setting-conflict")) {
    row.allow_only({"module", "libraries", "variable", "value", "instead", "unless", "title"});
    facts.setting_conflicts.push_back({row.text("module"), row.strings("libraries"),
                                       row.text("variable"), row.text("value"), row.text("instead"),
                                       row.text("unless"), row.text("title")});
  }
  for (const Toml& row : file.items("tool")) {
    row.allow_only(
        {"package", "title", "purpose", "variable", "programs", "conda", "python-headers"});
    facts.tools.push_back({row.text("package"), row.text("title"), row.text("purpose"),
                           row.text("variable"), row.strings("programs"), row.text("conda"),
                           row.boolean("python-headers")});
  }
}

LibraryFacts read_library_facts(const Toml& file) {
  file.allow_only({"format",
                   "string-abi",
                   "cuda-runtime",
                   "stack",
                   "selective-gpu-code",
                   "optional-modules",
                   "optional-libraries",
                   "first",
                   "host",
                   "dlopen",
                   "jit-cache",
                   "api",
                   "load-calls",
                   "variants",
                   "source",
                   "replacement",
                   "gpu-libraries",
                   "abi-break",
                   "unique-runtime",
                   "setting-conflict",
                   "tool"});
  const Toml& first = file.at("first");
  LibraryFacts facts{.string_abi = file.text("string-abi"),
                     .cuda_runtime = file.strings("cuda-runtime"),
                     .stack = file.strings("stack"),
                     .selective_gpu_code = file.strings("selective-gpu-code"),
                     .optional_modules = file.strings("optional-modules"),
                     .optional_libraries = file.strings("optional-libraries"),
                     .first = {first.text("package"), first.strings("global"),
                               first.strings("modules"), first.strings("libraries")}};
  for (const Toml& row : file.items("host"))
    facts.host_families.push_back({row.text("name"), row.text("title"), row.strings("sonames")});
  for (const Toml& row : file.items("dlopen")) facts.dlopen_edges.push_back(read_dlopen_edge(row));
  for (const Toml& row : file.items("jit-cache")) {
    facts.jit_caches.push_back(
        {row.text("title"), row.text("variable"), row.text("folder"), row.text("lock")});
  }
  for (const Toml& row : file.items("api")) facts.apis.push_back(read_api_history(row));
  facts.load_calls = file.strings("load-calls");
  facts.variants = read_variant_rules(file.at("variants"));
  read_library_sources(file, facts);
  read_run_time_needs(file, facts);
  return facts;
}

}  // namespace

const LibrarySource* LibraryFacts::source_of(std::string_view soname) const {
  for (const LibrarySource& source : sources) {
    if (glob_match_any(source.sonames, soname)) return &source;
  }
  return nullptr;
}

const HostFamily* LibraryFacts::host_family_of(std::string_view soname) const {
  for (const HostFamily& family : host_families) {
    if (glob_match_any(family.sonames, soname)) return &family;
  }
  return nullptr;
}

const LibraryFacts& library_facts() {
  static const LibraryFacts facts = read_library_facts(builtin_table("libraries.toml"));
  return facts;
}

}  // namespace envctl
