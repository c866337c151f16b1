// Loading and binding; search.cpp finds the files.
#include "check/loader.hpp"

#include <algorithm>
#include <cstdlib>
#include <unordered_set>

#include "base/files.hpp"

namespace envctl::check {
namespace {

const Loaded* first_definer(const Scope& scope, const elf::Symbol& symbol) {
  const elf::Query query(symbol.name, symbol.version);
  const auto found = std::ranges::find_if(
      scope, [&](const Loaded* each) { return each->object().defines(query); });
  return found != scope.end() ? *found : nullptr;
}

void append_new(Scope& scope, const Scope& more) {
  std::unordered_set<const Loaded*> present(scope.begin(), scope.end());
  for (const Loaded* each : more) {
    if (present.insert(each).second) scope.push_back(each);
  }
}

std::vector<elf::Symbol> imports_of_version(const Loaded& object, const elf::VersionNeed& need) {
  std::vector<elf::Symbol> symbols = object.object().imports();
  std::erase_if(symbols, [&](const elf::Symbol& symbol) {
    return symbol.version != need.version || symbol.library != need.library;
  });
  return symbols;
}

bool lacks_version(const Loaded& provider, const Loaded& object, const elf::VersionNeed& need,
                   const Scope& scope) {
  const auto& versions = provider.object().version_definitions();
  if (!versions.empty()) return !need.weak && !contains(versions, need.version);
  // A library that defines no version only draws a warning. But if it has no version table at
  // all, binding a versioned symbol to it trips an assertion in the loader.
  if (provider.object().has_symbol_versions()) return false;
  return std::ranges::any_of(imports_of_version(object, need), [&](const elf::Symbol& symbol) {
    return first_definer(scope, symbol) == &provider;
  });
}

void check_versions(const Process& process, const Loaded& object, Load& load) {
  for (const elf::VersionNeed& need : object.object().version_needs()) {
    const auto provider = process.by_name.find(need.library);
    if (provider == process.by_name.end()) continue;
    if (!lacks_version(*provider->second, object, need, load.scope)) continue;
    load.faults.push_back({Fault::Type::missing_version, &object, std::string(need.version),
                           provider->second, imports_of_version(object, need)});
  }
}

}  // namespace

Loader::Loader(ElfCache& elf_cache, HostPaths host, Strings library_path, std::string cpu)
    : elf_cache_(elf_cache),
      host_(std::move(host)),
      library_path_(std::move(library_path)),
      cpu_(std::move(cpu)) {}

Load Loader::start(Process& process, const std::string& program, const Strings& preloads,
                   std::string_view loader) {
  Load load;
  const Loaded image{.file = elf_cache_.open(program), .path = program, .name = program};
  if (image.file == nullptr) throw os_error("read", program);
  if (!image.file->object || image.file->is_foreign()) {
    load.faults.push_back({.type = Fault::Type::bad_file, .culprit = &arena_.emplace_back(image)});
    return load;
  }
  process.program = admit(process, image, load);
  library_folders_.clear();
  for (const std::string& folder : library_path_)
    add_folder(library_folders_, expand(folder, image));

  Scope tree{process.program};
  for (const Strings& list : {preloads, host_.preloads}) {
    for (const std::string& name : list) {
      // The loader warns of a preload that it cannot load, and goes on.
      Load attempt{.root = process.program};
      const Loaded* preload = require(process, name, *process.program, process.program, attempt);
      if (attempt.added.empty()) continue;
      arena_.back().route = Route::preload;
      tree.push_back(preload);
      load.added.push_back(preload);
    }
  }
  if (loader.empty()) loader = image.object().interpreter();
  if (!loader.empty()) require(process, loader, *process.program, process.program, load);
  process.global = load.scope = load_needs(process, std::move(tree), load);
  // The loader itself is in scope only if something needs it.
  std::erase_if(load.added, [&](const Loaded* each) { return !contains(load.scope, each); });
  link(process, load, /*lazy=*/true);
  return load;
}

Load Loader::open(Process& process, const std::string& name, Visibility visibility,
                  const Loaded* caller) {
  Load load;
  load.root = require(process, name, caller != nullptr ? *caller : *process.program, nullptr, load);
  if (load.root == nullptr) return load;
  load.scope = process.global;
  append_new(load.scope, load_needs(process, {load.root}, load));
  link(process, load, /*lazy=*/false);
  allocate_static_tls(process, load);
  if (visibility == Visibility::global) process.global = load.scope;
  return load;
}

Load Loader::map(Process& process, const std::string& name) {
  Load load;
  load.root = require(process, name, *process.program, nullptr, load);
  if (load.root != nullptr) load_needs(process, {load.root}, load);
  return load;
}

/// The object that answers to `name`, loaded now if need be; else null, with a fault.
const Loaded* Loader::require(Process& process, std::string_view name, const Loaded& asker,
                              const Loaded* parent, Load& load) {
  if (const auto known = process.by_name.find(name); known != process.by_name.end())
    return known->second;
  std::optional<Loaded> found = search(process, name, asker);
  if (!found && host_.assumes(name)) return nullptr;
  if (!found) {
    load.faults.push_back({Fault::Type::missing_library, parent, std::string(name)});
    return nullptr;
  }
  found->name = name;
  found->parent = parent;
  if (!found->file->is_loadable()) {
    load.faults.push_back(
        {Fault::Type::bad_file, parent, std::string(name), &arena_.emplace_back(*found)});
    return nullptr;
  }
  const auto same = process.by_file.find(found->file);
  if (same == process.by_file.end()) return admit(process, std::move(*found), load);
  process.by_name.emplace(arena_.emplace_back(*found).name, same->second);
  return same->second;
}

const Loaded* Loader::admit(Process& process, Loaded found, Load& load) {
  Loaded& object = arena_.emplace_back(std::move(found));
  if (load.root == nullptr) load.root = &object;
  object.root = load.root;
  process.by_file.emplace(object.file, &object);
  process.by_name.emplace(object.name, &object);
  if (!object.file->soname().empty()) process.by_name.emplace(object.file->soname(), &object);
  load.added.push_back(&object);
  return &object;
}

/// Extends `tree` to all that it needs, breadth first.
Scope Loader::load_needs(Process& process, Scope tree, Load& load) {
  std::unordered_set<const Loaded*> seen(tree.begin(), tree.end());
  for (size_t index = 0; index < tree.size(); ++index) {
    if (contains(load.added, tree[index])) {
      // Only this class makes a Loaded, and none of them is const.
      auto& object = const_cast<Loaded&>(*tree[index]);
      for (const std::string_view name : object.object().needed()) {
        const Loaded* need = require(process, name, object, &object, load);
        if (need != nullptr) object.needs.push_back(need);
        if (need == nullptr)
          (host_.assumes(name) ? object.assumed_needs : object.unmet_needs).push_back(name);
      }
    }
    for (const Loaded* need : tree[index]->needs) {
      if (seen.insert(need).second) tree.push_back(need);
    }
  }
  return tree;
}

void Loader::link(const Process& process, Load& load, bool lazy) {
  std::unordered_set<const Library*> in_scope;
  for (const Loaded* each : load.scope) in_scope.insert(each->file);
  for (const Loaded* object : load.added) {
    check_versions(process, *object, load);
    const auto known = providers_.find(object->file);
    const bool linked = known != providers_.end() &&
                        std::ranges::all_of(known->second, [&](const Library* provider) {
                          return in_scope.contains(provider);
                        });
    if (!linked) bind(*object, load, lazy);
  }
}

/// A symbol's version names its library. For one with none, this node's own builds of the assumed
/// libraries tell, since they define the same names.
bool Loader::is_assumed(const Loaded& object, const elf::Symbol& symbol) {
  if (host_.arch == kHostArch) return false;
  if (!symbol.library.empty()) return contains(object.assumed_needs, symbol.library);
  if (stand_ins_.paths().empty()) {
    for (const auto& [name, path] : HostPaths::read().cache) {
      if (host_.assumes(name) && !is_file(host_.cache.contains(name) ? host_.cache.at(name) : ""))
        stand_ins_.open(path);
    }
  }
  const elf::Query query(symbol.name);
  return std::ranges::any_of(stand_ins_.paths(), [&](const auto& each) {
    return each.second != nullptr && each.second->defines(query);
  });
}

void Loader::bind(const Loaded& object, Load& load, bool lazy) {
  std::vector<const Library*> providers;
  std::vector<elf::Symbol> unbound;
  for (const elf::Symbol& symbol : object.object().imports()) {
    if (symbol.weak) continue;
    const Loaded* definer = first_definer(load.scope, symbol);
    if (definer == nullptr && !is_assumed(object, symbol)) unbound.push_back(symbol);
    if (definer != nullptr && !contains(providers, definer->file))
      providers.push_back(definer->file);
  }
  if (unbound.empty()) {
    providers_[object.file] = std::move(providers);
    return;
  }
  const std::vector<elf::Binding> bindings = object.object().bindings();
  const elf::Binding fatal = lazy ? elf::Binding::eager : elf::Binding::lazy;
  const auto version_is_missing = [&](const elf::Symbol& symbol) {
    return std::ranges::any_of(load.faults, [&](const Fault& fault) {
      return fault.type == Fault::Type::missing_version && fault.object == &object &&
             fault.name == symbol.version;
    });
  };
  std::erase_if(unbound, [&](const elf::Symbol& symbol) {
    return symbol.index >= bindings.size() || bindings[symbol.index] < fatal ||
           version_is_missing(symbol);
  });
  if (!unbound.empty()) {
    load.faults.push_back(
        {.type = Fault::Type::undefined_symbols, .object = &object, .symbols = std::move(unbound)});
  }
}

void Loader::apply_tunables(std::string_view tunables) {
  constexpr uint64_t kDefaultOptionalBytes = 512;
  for (const std::string_view setting : split(tunables, ':')) {
    const auto [name, value] = split_once(setting, "=");
    if (name != "glibc.rtld.optional_static_tls") continue;
    const uint64_t bytes = std::strtoull(std::string(value).c_str(), nullptr, 0);
    static_tls_reserve_ += std::max(bytes, kDefaultOptionalBytes) - kDefaultOptionalBytes;
  }
}

/// A library that uses the initial-exec model needs its thread-local data in the block that each
/// thread got at its start. glibc keeps a small reserve there for what is opened later.
void Loader::allocate_static_tls(Process& process, Load& load) const {
  for (const Loaded* object : load.added) {
    const uint64_t bytes = object->object().static_tls_bytes();
    if (bytes <= static_tls_reserve_ - process.static_tls) {
      process.static_tls += bytes;
    } else {
      load.faults.push_back({.type = Fault::Type::static_tls, .object = object});
    }
  }
}

}  // namespace envctl::check
