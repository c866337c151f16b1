#include "check/recorder.hpp"

#include <algorithm>

#include "check/names.hpp"

namespace envctl::check {
namespace {

Strings names_opened_by(const DlopenEdge& edge, const Subject& subject) {
  const std::string chosen = edge.variable.empty() ? "" : subject.variable(edge.variable);
  if (chosen.empty()) return edge.opens;
  Strings names;
  for (const std::string_view name : split(chosen, ',')) {
    if (lower(name) == "none") continue;
    names.push_back(contains(name, ".so") ? std::string(name)
                                          : replace_all(edge.pattern, "*", name));
  }
  return names;
}

bool starts_at(const DlopenEdge& edge, const std::string& soname) {
  return std::ranges::any_of(edge.from, [&](const std::string& pattern) {
    return glob_match(pattern, soname) || soname.starts_with(pattern + ".");
  });
}

bool has_c_interface(std::string_view soname) {
  const LibrarySource* source = library_facts().source_of(soname);
  return library_facts().host_family_of(soname) != nullptr ||
         (source != nullptr && source->from_site);
}

}  // namespace

std::vector<Fault> root_causes(const Load& load) {
  std::vector<Fault> faults = load.faults;
  if (faults.empty()) return faults;
  bool lacks_c_library = false;
  bool lacks_other = false;
  for (const Loaded* object : load.scope) {
    for (const std::string_view name : object->unmet_needs)
      (has_c_interface(name) ? lacks_c_library : lacks_other) = true;
  }
  for (Fault& fault : faults) {
    if (fault.type != Fault::Type::undefined_symbols) continue;
    // So C++ symbols can be judged on a login node too.
    std::erase_if(fault.symbols, [&](const elf::Symbol& symbol) {
      return lacks_other || (lacks_c_library && !symbol.name.starts_with("_Z"));
    });
  }
  std::erase_if(faults, [](const Fault& fault) {
    return fault.type == Fault::Type::undefined_symbols && fault.symbols.empty();
  });
  return faults;
}

const Use* Recorder::use_of(const Library* file) const {
  const auto place = places_.find(file);
  return place != places_.end() ? &simulation_.uses[place->second] : nullptr;
}

void Recorder::record(const Process& process, const Load& load, Need need, const DlopenEdge* edge,
                      const Loaded* caller) {
  for (Fault& fault : root_causes(load))
    simulation_.failures.push_back({std::move(fault), need, load.scope, edge, caller});
  Scope fresh;
  for (const Loaded* object : load.added) {
    if (!places_.try_emplace(object->file, simulation_.uses.size()).second) continue;
    simulation_.uses.push_back({object, need, object == load.root ? edge : nullptr, caller});
    fresh.push_back(object);
  }
  if (need == Need::unused) return;
  for (const Loaded* object : fresh) {
    const std::string soname = original_soname(object->file->soname());
    for (const DlopenEdge& next : library_facts().dlopen_edges) {
      if (starts_at(next, soname)) follow(process, *object, next, need);
    }
  }
}

void Recorder::follow(Process process, const Loaded& caller, const DlopenEdge& edge, Need need) {
  using enum DlopenEdge::Role;
  for (const std::string& name : names_opened_by(edge, subject_)) {
    const Load load = loader_.open(process, name, Visibility::local, &caller);
    const bool absent = load.root == nullptr && !load.faults.empty() &&
                        load.faults.front().type == Fault::Type::missing_library;
    // Only a part, or a plugin that the user asked for by name, is missed.
    if (absent && (edge.role == part ? !subject_.may_use_gpu() : contains(edge.opens, name)))
      continue;
    const Need limit = absent || edge.role == plugin ? Need::expected : Need::required;
    record(process, load, std::max(need, limit), &edge, &caller);
  }
}

}  // namespace envctl::check
