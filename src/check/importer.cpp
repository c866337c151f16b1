#include "check/importer.hpp"

#include <algorithm>

namespace envctl::check {

std::vector<Fault> Attempt::faults() const {
  std::vector<Fault> all = root_causes(load);
  for (const Load& preload : preloads) {
    for (Fault& fault : root_causes(preload)) all.push_back(std::move(fault));
  }
  return all;
}

Attempt Importer::open(const Process& process, Root root, Visibility visibility) {
  std::vector<const Binary*> preloads;
  while (true) {
    Attempt attempt{root, process};
    // One that is found later may be one that an earlier one needs.
    for (auto each = preloads.rbegin(); each != preloads.rend(); ++each)
      attempt.preloads.push_back(loader_.open(attempt.process, (*each)->path, Visibility::global));
    attempt.load = loader_.open(attempt.process, root.binary->path, visibility);
    const Binary* next = next_preload(attempt, preloads);
    if (next == nullptr) return attempt;
    preloads.push_back(next);
  }
}

const Binary* Importer::next_preload(const Attempt& attempt,
                                     const std::vector<const Binary*>& tried) {
  for (size_t index = 0; index <= attempt.preloads.size(); ++index) {
    const Load& load = index < attempt.preloads.size() ? attempt.preloads[index] : attempt.load;
    for (const Fault& fault : root_causes(load)) {
      const Binary* found = nullptr;
      if (fault.type == Fault::Type::missing_library)
        found = find_library(attempt.root, fault.name);
      if (fault.type == Fault::Type::undefined_symbols)
        found = find_provider(attempt.root, fault, load.scope);
      if (found != nullptr && !contains(tried, found)) return found;
    }
  }
  return nullptr;
}

// Whatever loads an unused library prepares for it in ways that cannot be seen.
const Binary* Importer::find_library(Root root, std::string_view name) {
  std::vector<const Binary*> copies = inventory_.copies_of(name);
  std::ranges::stable_partition(
      copies, [&](const Binary* copy) { return copy->package == root.binary->package; });
  for (const Binary* copy : copies) {
    const bool of_first =
        assumes_first_ && top_name_of(copy->name) == library_facts().first.package;
    if (root.need == Need::unused || of_first || is_loaded_by_sibling(*root.binary, *copy) ||
        sources_.loads(*root.binary, *copy, Visibility::local)) {
      return copy;
    }
  }
  return nullptr;
}

const Binary* Importer::find_provider(Root root, const Fault& fault, const Scope& scope) {
  // The library in need may be of another package than the root, and have its own loading code.
  const Binary* asker = inventory_.binary(fault.object->file);
  return inventory_.provider_of(fault.symbols.front(), [&](const Binary& provider) {
    // A second copy of a library that is in scope would never be loaded.
    const std::string_view soname = provider.file->soname();
    const bool second_copy = std::ranges::any_of(scope, [&](const Loaded* each) {
      return !soname.empty() && each->file->soname() == soname;
    });
    const auto loads_it = [&](const Binary* user) {
      return user != nullptr && sources_.loads(*user, provider, Visibility::global);
    };
    return !second_copy && (root.need == Need::unused || loads_it(root.binary) || loads_it(asker));
  });
}

/// A package's `__init__` imports its core module, and later ones find its libraries loaded.
bool Importer::is_loaded_by_sibling(const Binary& user, const Binary& library) const {
  const Use* use = recorder_.use_of(library.file);
  const Binary* sibling = use != nullptr ? inventory_.binary(use->object->root->file) : nullptr;
  if (sibling == nullptr || sibling == &user) return false;
  if (top_name_of(sibling->name) == top_name_of(user.name)) return true;
  if (user.package == nullptr || sibling->package == nullptr) return false;
  return std::ranges::any_of(user.package->distribution.requirements, [&](std::string_view text) {
    return normalize_name(text.substr(0, text.find_first_of(" ;[(<>=!~@"))) ==
           sibling->package->distribution.name;
  });
}

}  // namespace envctl::check
