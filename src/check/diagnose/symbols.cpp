// Why symbols are unbound. The causes are tried from the most specific to the least, and the first
// that explains one of an object's symbols speaks for them all.
#include <algorithm>
#include <map>

#include "check/diagnose/context.hpp"
#include "check/names.hpp"

namespace envctl::check {
namespace {

/// An export with the same qualified name as a symbol that is missing.
struct NearMatch {
  const elf::Symbol* wanted;
  std::string_view found;
  const Loaded* library;
};

size_t shared_prefix(const NearMatch& match) {
  return std::ranges::mismatch(match.wanted->name, match.found).in2 - match.found.begin();
}

/// The closest first.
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

/// A match that differs only in libstdc++'s string ABI, or null.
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

/// The library in scope that answers to this name, or null.
const Loaded* in_scope(const Scope& scope, std::string_view name) {
  const auto found = std::ranges::find_if(scope, [&](const Loaded* each) {
    return !name.empty() && (each->file->soname() == name || each->name == name);
  });
  return found != scope.end() ? *found : nullptr;
}

/// The path of a library that has the symbol, but that nothing in scope needs.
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

/// The library in scope whose exports look most like the symbol, or null.
const Loaded* expected_provider(const Failure& failure, const elf::Symbol& symbol) {
  if (const Loaded* named = in_scope(failure.scope, symbol.library)) return named;
  const Loaded* best = nullptr;
  size_t best_length = 0;
  for (const Loaded* library : failure.fault.object->needs) {
    const bool hosts = library->route == Route::cache || library->route == Route::default_folder;
    size_t length = 0;
    for (const elf::Symbol& offered : library->object().exports())
      length = std::max(length, shared_prefix({&symbol, offered.name, library}));
    // A few letters are shared with something in any large system library.
    if ((hosts && length < 8) || (best != nullptr && length <= best_length)) continue;
    best = library;
    best_length = length;
  }
  return best;
}

class SymbolDiagnosis {
 public:
  SymbolDiagnosis(const Context& context, const Failure& failure)
      : context_(context),
        owners_(context.owners),
        failure_(failure),
        object_(*failure.fault.object),
        symbols_(failure.fault.symbols) {}

  void explain() {
    if (is_shadowed()) return;
    if (failure_.fault.type == Fault::Type::missing_version) return report_missing_version();
    // An unused library may expect symbols from a program that is not Python.
    if (failure_.need == Need::unused || is_newer_api()) return;
    const std::vector<NearMatch> matches = near_matches(failure_);
    if (is_other_string_abi(matches) || is_underlinked()) return;
    report_undefined(matches);
  }

 private:
  /// "`x.so` (x 1.0) needs `f(int)` and 2 more symbols, which …"
  std::string needs(const elf::Symbol& symbol, std::string_view which) const {
    const std::string more =
        symbols_.size() > 1 ? " and " + counted(symbols_.size() - 1, "more symbol") : "";
    return fmt::format("{} needs `{}{}{}`{}, which {}", owners_.describe(object_),
                       demangle(symbol.name), symbol.version.empty() ? "" : "@", symbol.version,
                       more, which);
  }

  void report(Kind kind, std::string_view cause, Strings lines, std::string fix,
              const Loaded* culprit = nullptr) const {
    Finding finding =
        owners_.finding(kind, failure_.need, object_, std::move(lines), std::move(fix));
    if (culprit != nullptr) finding.culprit = owners_.of(culprit->file).distribution_name();
    report_failure(context_, failure_, cause, std::move(finding));
  }

  bool is_shadowed() const {
    for (const Loaded* winner : failure_.scope) {
      const Loaded* culprit = failure_.fault.culprit;
      if (culprit != nullptr && winner != culprit) continue;
      const std::string_view name =
          winner->file->soname().empty() ? winner->name : winner->file->soname();
      for (const Binary* copy : context_.inventory.copies_of(name)) {
        const Library* file = copy->file;
        if (file == winner->file) continue;
        const auto symbol = std::ranges::find_if(symbols_, [&](const elf::Symbol& each) {
          return file->defines(elf::Query(each.name, each.version));
        });
        if (symbol == symbols_.end()) continue;
        report_shadowing(context_, failure_, *winner, *copy,
                         {needs(*symbol, fmt::format("the loaded `{}` lacks", name))});
        return true;
      }
    }
    // Or the object is itself the intruder, and does not fit the libraries around it.
    const auto copies = context_.inventory.copies_of(object_.file->soname());
    if (context_.is_installed(object_) || copies.empty() || symbols_.empty()) return false;
    report_shadowing(context_, failure_, object_, *copies.front(),
                     {needs(symbols_.front(), "no loaded library has")});
    return true;
  }

  void report_missing_version() const {
    const Loaded& provider = *failure_.fault.culprit;
    const std::string& version = failure_.fault.name;
    const auto glibc = glibc_release_of(version);
    // `diagnose_glibc` judges these against the target, which need not be this node.
    if (glibc && goes_to_target(context_, object_) && context_.subject.target.glibc) return;
    Strings lines{fmt::format("{} needs version `{}` of `{}`", owners_.describe(object_), version,
                              provider.name)};
    if (!symbols_.empty()) lines.back() += fmt::format(", for `{}`", demangle(symbols_[0].name));
    lines.push_back(fmt::format("{} lacks it, and is loaded because {}", owners_.describe(provider),
                                owners_.why_loaded(provider, &object_)));
    std::string fix = owners_.how_to_avoid(glibc ? object_ : provider);
    if (fix.empty()) {
      const LibrarySource* source = library_facts().source_of(provider.name);
      fix =
          fmt::format("{}, or build `{}` against this one",
                      source != nullptr && !source->conda.empty()
                          ? how_to_install_conda(context_.subject, source->conda, "lib")
                      : glibc ? std::string("install a build for this glibc")
                              : fmt::format("install a `{}` that has `{}`", provider.name, version),
                      owners_.group_of(object_));
    }
    report(glibc ? Kind::glibc : Kind::symbol_version, provider.path, lines, fix, &provider);
  }

  bool is_newer_api() const {
    for (const ApiHistory& api : library_facts().apis) {
      const Loaded* provider = in_scope(failure_.scope, api.soname);
      const elf::Symbol* newest = nullptr;
      Version least;
      for (const elf::Symbol& symbol : symbols_) {
        const auto since = api.since.find(symbol.name);
        if (since == api.since.end() || since->second <= least) continue;
        newest = &symbol;
        least = since->second;
      }
      if (provider == nullptr || newest == nullptr) continue;
      const std::string release = fmt::format("{} {}", api.title, least.str());
      std::string fix = owners_.how_to_avoid(*provider);
      if (fix.empty()) fix = fmt::format("install {} or newer{}", release, what_it_asks(*provider));
      report(Kind::undefined_symbol, provider->path,
             {needs(*newest, "came with " + release),
              fmt::format("{} is older, and is loaded because {}", owners_.describe(*provider),
                          owners_.why_loaded(*provider, &object_))},
             fix, provider);
      return true;
    }
    return false;
  }

  std::string what_it_asks(const Loaded& provider) const {
    const Owner user = owners_.of(object_.file);
    const auto requirement = owners_.unmet_requirement(user, owners_.of(provider.file));
    return requirement ? fmt::format(" ({} asks for `{}`)", user.label(), *requirement) : "";
  }

  std::string how_to_rebuild(const Loaded& provider) const {
    const Owner against = owners_.of(provider.file);
    return fmt::format(
        "build `{}` against {}, or install what it was built for{}", owners_.group_of(object_),
        against.name.empty() ? "`" + provider.path + "`" : against.label(), what_it_asks(provider));
  }

  bool is_other_string_abi(const std::vector<NearMatch>& matches) const {
    const NearMatch* best = other_string_abi(matches);
    if (best == nullptr) return false;
    const int abi = uses_new_string_abi(best->wanted->name) ? 1 : 0;
    report(Kind::cxx_abi, owners_.group_of(object_),
           {needs(*best->wanted, "no loaded library has"),
            fmt::format("{} has `{}`", owners_.describe(*best->library), demangle(best->found)),
            fmt::format("the first was built with _GLIBCXX_USE_CXX11_ABI={} and the second with {}",
                        abi, 1 - abi)},
           how_to_rebuild(*best->library), best->library);
    return true;
  }

  bool is_underlinked() const {
    const elf::Symbol& symbol = symbols_.front();
    // Every module takes these from the interpreter, and none should link to another's library.
    if (is_python_api(symbol)) return false;
    const auto path = unlinked_provider(context_, failure_, symbol);
    if (!path) return false;
    const std::string name = Path(*path).filename().string();
    report(Kind::underlinked, owners_.group_of(object_) + name,
           {needs(symbol, "no loaded library has"),
            fmt::format("{} has it, but was left out when it was linked",
                        owners_.describe(context_.elf_cache.open(*path), *path))},
           fmt::format("build `{}` again with `-l{}`", owners_.group_of(object_),
                       split_once(name, ".so").first.substr(3)));
    return true;
  }

  static bool is_python_api(const elf::Symbol& symbol) {
    return symbol.name.starts_with("Py") || symbol.name.starts_with("_Py");
  }

  void report_undefined(const std::vector<NearMatch>& matches) const {
    const std::string group = owners_.group_of(object_);
    const elf::Symbol& symbol = matches.empty() ? symbols_.front() : *matches.front().wanted;
    Strings lines{needs(symbol, "no loaded library has")};
    std::string fix = fmt::format("build `{}` again in this environment", group);
    std::string cause = group;
    const Loaded* culprit = nullptr;
    if (!matches.empty()) {
      const NearMatch& match = matches.front();
      lines.push_back(fmt::format("{} has `{}`, so it was built against another release",
                                  owners_.describe(*match.library), demangle(match.found)));
      fix = how_to_rebuild(*match.library);
      culprit = match.library;
    } else if (is_python_api(symbol)) {
      lines.push_back("it was built for another Python than " +
                      context_.subject.python.version.str());
    } else if (const Loaded* provider = expected_provider(failure_, symbol)) {
      lines.push_back(fmt::format("the likeliest source is {}, which is loaded because {}",
                                  owners_.describe(*provider),
                                  owners_.why_loaded(*provider, &object_)));
      const std::string avoid = owners_.how_to_avoid(*provider);
      fix = avoid.empty() ? how_to_rebuild(*provider) : avoid;
      if (!avoid.empty()) cause = avoid;
      culprit = provider;
    }
    report(Kind::undefined_symbol, cause, lines, fix, culprit);
  }

  const Context& context_;
  const Owners& owners_;
  const Failure& failure_;
  const Loaded& object_;
  const std::vector<elf::Symbol>& symbols_;
};

}  // namespace

void explain_symbols(const Context& context, const Failure& failure) {
  // A package that was built against another release fails in each of its files, for one reason.
  if (failure.fault.type == Fault::Type::undefined_symbols &&
      context.findings.has(Kind::cxx_abi, context.owners.group_of(*failure.fault.object))) {
    return context.findings.add(context.owners.group_of(*failure.fault.object),
                                {.kind = Kind::cxx_abi,
                                 .severity = Severity::warning,
                                 .object = failure.fault.object->path});
  }
  SymbolDiagnosis(context, failure).explain();
}

}  // namespace envctl::check
