#include "check/diagnose/symbol_search.hpp"

#include <algorithm>
#include <map>

#include "check/names.hpp"

namespace envctl::check {
namespace {

size_t shared_prefix(const NearMatch& match) {
  return std::ranges::mismatch(match.wanted->name, match.found).in2 - match.found.begin();
}

}  // namespace

std::vector<NearMatch> near_matches(const Failure& failure) {
  std::multimap<std::string, const elf::Symbol*> wanted;
  for (const elf::Symbol& symbol : failure.fault.symbols)
    wanted.emplace(overload_stem(symbol.name), &symbol);
  wanted.erase("");
  std::vector<NearMatch> matches;
  if (wanted.empty()) return matches;
  for (const Loaded* library : failure.scope) {
    if (library == failure.fault.object) continue;
    for (const elf::Symbol& offered : library->object().exports()) {
      for (auto [each, end] = wanted.equal_range(overload_stem(offered.name)); each != end; ++each)
        matches.push_back({each->second, offered.name, library});
    }
  }
  std::ranges::stable_sort(matches, std::greater(), shared_prefix);
  return matches;
}

const NearMatch* other_string_abi(const std::vector<NearMatch>& matches) {
  const NearMatch* best = nullptr;
  for (const NearMatch& match : matches) {
    // The shortest name is the easiest to read.
    if ((best == nullptr || match.found.size() < best->found.size()) &&
        uses_new_string_abi(match.found) != uses_new_string_abi(match.wanted->name) &&
        without_string_abi(match.found) == without_string_abi(match.wanted->name)) {
      best = &match;
    }
  }
  return best;
}

const Loaded* in_scope(const Scope& scope, std::string_view name) {
  const auto found = std::ranges::find_if(scope, [&](const Loaded* each) {
    return !name.empty() && (each->file->soname() == name || each->name == name);
  });
  return found != scope.end() ? *found : nullptr;
}

std::optional<std::string> unlinked_provider(const Context& context, const Failure& failure,
                                             const elf::Symbol& symbol) {
  const auto is_candidate = [&](const std::string& path) {
    const Library* file = context.elf_cache.open(path);
    return file != nullptr && Path(path).filename().native().starts_with("lib") &&
           file->defines(elf::Query(symbol.name, symbol.version)) &&
           in_scope(failure.scope, file->soname()) == nullptr;
  };
  const Binary* installed = context.inventory.provider_of(
      symbol, [&](const Binary& binary) { return is_candidate(binary.path); });
  if (installed != nullptr) return installed->path;
  // Opening all that the host has is worth it only for an error.
  if (severity_of(failure.need) != Severity::error) return std::nullopt;
  for (const auto& [name, path] : context.loader.host().cache) {
    if (is_candidate(path)) return path;
  }
  return std::nullopt;
}

const Loaded* expected_provider(const Failure& failure, const elf::Symbol& symbol) {
  if (const Loaded* named = in_scope(failure.scope, symbol.library)) return named;
  const auto rank = [&](const Loaded* library) {
    size_t longest = 0;
    for (const elf::Symbol& offered : library->object().exports())
      longest = std::max(longest, shared_prefix({&symbol, offered.name, library}));
    return longest;
  };
  const Loaded* best = nullptr;
  size_t best_rank = 0;
  for (const Loaded* library : failure.fault.object->needs) {
    const bool hosts = library->route == Route::cache || library->route == Route::default_folder;
    const size_t length = rank(library);
    // A few letters are shared with something in any large system library.
    if ((hosts && length < 8) || (best != nullptr && length <= best_rank)) continue;
    best = library;
    best_rank = length;
  }
  return best;
}

}  // namespace envctl::check
