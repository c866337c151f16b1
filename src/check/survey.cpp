#include "check/survey.hpp"

#include <algorithm>
#include <set>

#include "check/roots.hpp"
#include "check/sources.hpp"

namespace envctl::check {
namespace {

/// Drops the symbols that a library which failed to load may have had: that is the one cause.
void drop_consequences(Load& load) {
  bool host_gap = false;
  bool other_gap = false;
  for (const Loaded* object : load.scope) {
    for (const std::string_view name : object->unmet_needs)
      (library_facts().host_family_of(name) != nullptr ? host_gap : other_gap) = true;
  }
  for (Fault& fault : load.faults) {
    if (fault.type != Fault::Type::undefined_symbols) continue;
    // The host's families have C interfaces, so C++ symbols can be judged on a login node too.
    std::erase_if(fault.symbols, [&](const elf::Symbol& symbol) {
      return other_gap || (host_gap && !symbol.name.starts_with("_Z"));
    });
  }
  std::erase_if(load.faults, [](const Fault& fault) {
    return fault.type == Fault::Type::undefined_symbols && fault.symbols.empty();
  });
}

class Surveyor {
 public:
  Surveyor(const Subject& subject, const Inventory& inventory, Loader& loader)
      : subject_(subject), inventory_(inventory), loader_(loader) {}

  Survey run(const Strings& built) {
    const Load start =
        loader_.start(process_, subject_.program, subject_.preloads, subject_.loader);
    record(process_, start, Need::required);
    if (start.root == nullptr) return std::move(survey_);
    survey_.program = start.root;
    import_first_package();
    try_roots(all_roots(subject_, inventory_));
    for (const std::string& path : built) {
      Process process = process_;
      record(process, loader_.open(process, path), Need::optional);
    }
    try_rival_copies();
    return std::move(survey_);
  }

 private:
  void import_first_package() {
    const FirstRoots first = first_roots(subject_, inventory_);
    const auto import = [&](const Binary* binary, Visibility visibility) {
      const Need need = binary->site->role == Site::Role::base ? Need::optional : Need::required;
      record(process_, open_root(process_, {binary, need}, visibility), need);
      done_.insert(binary);
    };
    const size_t earlier_failures = survey_.failures.size();
    for (const Binary* binary : first.global) import(binary, Visibility::global);
    for (const Binary* binary : first.modules) import(binary, Visibility::local);
    first_is_broken_ = first.modules.empty() || survey_.failures.size() > earlier_failures;
  }

  /// Within each need, those that fail go last: another module may load what they lack.
  void try_roots(const std::vector<Root>& roots) {
    for (const Need need : {Need::required, Need::companion, Need::optional, Need::stray}) {
      std::vector<Root> failed;
      for (const Root& root : roots) {
        if (root.need == need && !try_root(root, /*last_try=*/false)) failed.push_back(root);
      }
      for (const Root& root : failed) try_root(root, /*last_try=*/true);
    }
  }

  bool try_root(Root root, bool last_try) {
    const bool reached = places_.contains(inventory_.file_of(*root.binary));
    if (done_.contains(root.binary) || (reached && root.need != Need::required)) return true;
    Process process = process_;
    const Load load = last_try ? open_root(process, root, Visibility::local)
                               : loader_.open(process, root.binary->path);
    if (!last_try && !load.faults.empty()) return false;
    record(process, load, is_opened_by_hand(root, load) ? Need::optional : root.need);
    if (load.faults.empty() && root.need == Need::required) healthy_modules_.insert(load.root);
    return true;
  }

  /// Whether a stray library that lacks more than the host's families is one that ctypes opens.
  bool is_opened_by_hand(Root root, const Load& load) {
    const auto lacks_library = [](const Fault& fault) {
      return fault.type == Fault::Type::missing_library &&
             library_facts().host_family_of(fault.name) == nullptr;
    };
    return root.need == Need::stray && std::ranges::any_of(load.faults, lacks_library) &&
           hand_loading_.loads(*root.binary, *root.binary, Visibility::local);
  }

  /// Opens a root, after any library that is loaded for it by other means than its own needs.
  Load open_root(Process& process, Root root, Visibility visibility) {
    std::vector<const Binary*> helpers;
    while (true) {
      Process attempt = process;
      std::vector<Load> loads;
      // A helper that is found later may be one that an earlier helper needs.
      for (auto helper = helpers.rbegin(); helper != helpers.rend(); ++helper)
        loads.push_back(loader_.open(attempt, (*helper)->path, Visibility::global));
      loads.push_back(loader_.open(attempt, root.binary->path, visibility));
      if (const Binary* helper = next_helper(root, loads, helpers)) {
        helpers.push_back(helper);
        continue;
      }
      process = std::move(attempt);
      for (size_t index = 0; index < helpers.size(); ++index)
        record(process, loads[index], root.need);
      return loads.back();
    }
  }

  const Binary* next_helper(Root root, const std::vector<Load>& loads,
                            const std::vector<const Binary*>& tried) {
    for (Load load : loads) {
      drop_consequences(load);
      for (const Fault& fault : load.faults) {
        const Binary* helper = helper_for(root, fault, load.scope);
        if (helper != nullptr && !contains(tried, helper)) return helper;
      }
    }
    return nullptr;
  }

  const Binary* helper_for(Root root, const Fault& fault, const Scope& scope) {
    // Whatever loads a stray library prepares for it in ways that cannot be seen.
    const bool stray = root.need == Need::stray;
    if (fault.type == Fault::Type::missing_library) {
      for (const Binary* copy : inventory_.copies_of(fault.name)) {
        const bool of_first =
            first_is_broken_ && top_name_of(copy->name) == library_facts().first.package;
        if (stray || of_first || is_loaded_by_sibling(*root.binary, *copy) ||
            hand_loading_.loads(*root.binary, *copy, Visibility::local)) {
          return copy;
        }
      }
    }
    if (fault.type != Fault::Type::undefined_symbols) return nullptr;
    // The library in need may be of another package than the root, and have its own loading code.
    const Binary* needy = inventory_.binary(fault.object->file);
    return inventory_.provider_of(fault.symbols.front(), [&](const Binary& provider) {
      // A second copy of a library that is in scope is a rival, and no helper.
      const std::string_view soname = inventory_.file_of(provider)->soname();
      const bool rival = std::ranges::any_of(scope, [&](const Loaded* each) {
        return !soname.empty() && each->file->soname() == soname;
      });
      const auto loads_it = [&](const Binary* user) {
        return user != nullptr && hand_loading_.loads(*user, provider, Visibility::global);
      };
      return !rival && (stray || loads_it(root.binary) || loads_it(needy));
    });
  }

  /// A package's `__init__` imports its core module, and later ones find its libraries loaded.
  bool is_loaded_by_sibling(const Binary& user, const Binary& library) const {
    const auto place = places_.find(inventory_.file_of(library));
    if (place == places_.end()) return false;
    const Binary* sibling = inventory_.binary(survey_.uses[place->second].object->root->file);
    if (sibling == nullptr || sibling == &user) return false;
    if (top_name_of(sibling->name) == top_name_of(user.name)) return true;
    if (user.package == nullptr || sibling->package == nullptr) return false;
    return std::ranges::any_of(user.package->distribution.requirements, [&](std::string_view text) {
      return normalize_name(text.substr(0, text.find_first_of(" ;[(<>=!~@"))) ==
             sibling->package->distribution.name;
    });
  }

  /// Two packages that each bring a soname work alone, but together only one copy is loaded.
  void try_rival_copies() {
    std::map<std::string_view, Scope> roots_by_soname;
    for (const Use& use : survey_.uses) {
      if (use.object != use.object->root && healthy_modules_.contains(use.object->root))
        roots_by_soname[use.object->name].push_back(use.object->root);
    }
    std::set<std::pair<std::string, std::string>> pairs;
    for (const auto& [soname, roots] : roots_by_soname) {
      for (const Loaded* earlier : roots) {
        for (const Loaded* later : roots) {
          if (earlier != later) pairs.emplace(earlier->path, later->path);
        }
      }
    }
    for (const auto& [earlier, later] : pairs) {
      Process process = process_;
      if (loader_.open(process, earlier).faults.empty())
        record_failures(loader_.open(process, later), Need::optional);
    }
  }

  void record_failures(Load load, Need need, const DlopenEdge* edge = nullptr,
                       const Loaded* caller = nullptr) {
    drop_consequences(load);
    for (Fault& fault : load.faults)
      survey_.failures.push_back({std::move(fault), need, load.scope, edge, caller});
  }

  void record(const Process& process, const Load& load, Need need, const DlopenEdge* edge = nullptr,
              const Loaded* caller = nullptr) {
    record_failures(load, need, edge, caller);
    Scope fresh;
    for (const Loaded* object : load.added) {
      if (!places_.try_emplace(object->file, survey_.uses.size()).second) continue;
      survey_.uses.push_back({object, need, object == load.root ? edge : nullptr, caller});
      fresh.push_back(object);
    }
    if (need == Need::stray) return;
    for (const Loaded* object : fresh) {
      for (const DlopenEdge& next : library_facts().dlopen_edges) {
        if (glob_match_any(next.from, object->file->soname())) follow(process, *object, next, need);
      }
    }
  }

  Strings names_opened_by(const DlopenEdge& edge) const {
    const std::string chosen = edge.variable.empty() ? "" : subject_.variable(edge.variable);
    if (chosen.empty()) return edge.opens;
    Strings names;
    for (const std::string_view name : split(chosen, ',')) {
      if (lower(name) == "none") continue;
      names.push_back(contains(name, ".so") ? std::string(name)
                                            : replace_all(edge.pattern, "*", name));
    }
    return names;
  }

  void follow(Process process, const Loaded& caller, const DlopenEdge& edge, Need need) {
    const bool plugin = edge.role == DlopenEdge::Role::plugin;
    for (const std::string& name : names_opened_by(edge)) {
      const Load load = loader_.open(process, name, Visibility::local, &caller);
      const bool absent =
          load.root == nullptr && load.faults.front().type == Fault::Type::missing_library;
      // Only a part, or a plugin that the user asked for by name, is missed.
      if (absent && edge.role != DlopenEdge::Role::part && contains(edge.opens, name)) continue;
      record(process, load, plugin || absent ? std::max(need, Need::optional) : need, &edge,
             &caller);
    }
  }

  const Subject& subject_;
  const Inventory& inventory_;
  Loader& loader_;
  HandLoading hand_loading_;
  /// After the first package's import.
  Process process_;
  bool first_is_broken_ = false;
  Survey survey_;
  /// Where each file is in `survey_.uses`.
  std::unordered_map<const Library*, size_t> places_;
  std::set<const Binary*> done_;
  std::set<const Loaded*> healthy_modules_;
};

}  // namespace

Survey survey(const Subject& subject, const Inventory& inventory, Loader& loader,
              const Strings& built) {
  return Surveyor(subject, inventory, loader).run(built);
}

}  // namespace envctl::check
