#include "model/libraries.hpp"

#include "model/builtin.hpp"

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

LibraryFacts read_library_facts(const Toml& file) {
  file.allow_only({"format", "string-abi", "cuda-runtime", "stack", "selective-gpu-code",
                   "optional-modules", "optional-libraries", "first", "host", "dlopen", "jit-cache",
                   "api"});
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
  return facts;
}

}  // namespace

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
