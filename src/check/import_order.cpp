#include "check/import_order.hpp"

#include <algorithm>
#include <set>

#include "check/recorder.hpp"

namespace envctl::check {
namespace {

/// One file that answers to a soname, and the imports that get it when they come first.
struct Copy {
  const Library* file;
  std::vector<const ImportSteps*> users;
};

std::map<std::string_view, std::vector<Copy>> copies_by_soname(
    Loader& loader, const Process& start, const std::vector<ImportSteps>& imports) {
  std::map<std::string_view, std::vector<Copy>> found;
  for (const ImportSteps& steps : imports) {
    Process process = start;
    for (const auto& [binary, visibility] : steps) {
      const Load load = loader.map(process, binary->path);
      if (!load.faults.empty()) break;
      for (const Loaded* object : load.added) {
        if (object == load.root) continue;
        std::vector<Copy>& copies = found[object->name];
        const auto copy = std::ranges::find(copies, object->file, &Copy::file);
        (copy != copies.end() ? *copy : copies.emplace_back(Copy{object->file}))
            .users.push_back(&steps);
      }
    }
  }
  return found;
}

/// False where `winner` is plainly the same release as `loser`, or a later one.
bool may_lack_symbols(const Library& winner, const Library& loser) {
  if (winner.bytes().size() == loser.bytes().size()) return false;
  const auto& offered = winner.object->version_definitions();
  const auto& wanted = loser.object->version_definitions();
  return wanted.empty() || offered.size() <= wanted.size() ||
         !std::ranges::all_of(wanted, [&](auto version) { return contains(offered, version); });
}

/// The first load that fails, or else the last.
Load run_import(Loader& loader, Process& process, const ImportSteps& steps) {
  Load load;
  for (const auto& [binary, visibility] : steps) {
    load = loader.open(process, binary->path, visibility);
    if (!load.faults.empty()) break;
  }
  return load;
}

void try_after(Loader& loader, const Process& start, const Copy& winner, const Copy& loser,
               std::vector<Failure>& failures) {
  Process process;
  Load earlier;
  const auto works_alone = [&](const ImportSteps* steps) {
    process = start;
    earlier = run_import(loader, process, *steps);
    return earlier.faults.empty();
  };
  if (std::ranges::none_of(winner.users, works_alone)) return;
  std::set<std::string_view> broken;
  for (const ImportSteps* later : loser.users) {
    const std::string_view package = top_name_of(later->back().binary->name);
    if (broken.contains(package)) continue;
    Process both = process;
    const Load load = run_import(loader, both, *later);
    if (load.faults.empty()) continue;
    Process alone = start;
    if (!run_import(loader, alone, *later).faults.empty()) continue;
    broken.insert(package);
    for (Fault& fault : root_causes(load)) {
      failures.push_back({.fault = std::move(fault),
                          .need = Need::expected,
                          .scope = load.scope,
                          .after = earlier.root});
    }
  }
}

}  // namespace

std::vector<Failure> find_order_failures(Loader& loader, const Process& process,
                                         const std::vector<ImportSteps>& imports) {
  std::vector<Failure> failures;
  for (const auto& [soname, copies] : copies_by_soname(loader, process, imports)) {
    for (const Copy& winner : copies) {
      for (const Copy& loser : copies) {
        if (may_lack_symbols(*winner.file, *loser.file))
          try_after(loader, process, winner, loser, failures);
      }
    }
  }
  return failures;
}

}  // namespace envctl::check
