#include <algorithm>

#include "base/files.hpp"
#include "check/examination.hpp"

namespace envctl::check {
namespace {

bool is_code(std::string_view file) {
  const bool aside =
      file.starts_with("../") || contains(file, "/tests/") || contains(file, "/test/");
  return !aside && (file.ends_with(".py") || is_shared_object_name(file));
}

/// The files that are gone and were installed. A conda package's RECORD is that of the wheel that
/// its recipe built, and the recipe may have moved or dropped files afterwards.
Strings lost_files(const Examination& exam, const Package& package, const Owner& owner) {
  constexpr size_t kMostLookups = 20;
  Strings lost = package.absent_files;
  // An installer moves what is under NAME.data, and may leave its old place in the list.
  std::erase_if(lost, [](const std::string& file) {
    return split_once(file, "/").first.ends_with(".data") || contains(file, "-info/");
  });
  std::ranges::stable_partition(lost, is_code);
  if (!owner.conda) return lost;
  lost.resize(std::min(lost.size(), kMostLookups));
  std::erase_if(lost, [&](const std::string& file) {
    return !is_code(file) || !exam.owners.conda_owner(package.site->folder / file);
  });
  return lost;
}

void examine_files(const Examination& exam, const Package& package) {
  if (package.absent_files.empty()) return;
  const Owner owner = exam.owners.of(package);
  // A Linux distribution rearranges its packages and leaves their lists as they were.
  const bool of_system = package.site->folder.native().starts_with("/usr/lib");
  if (of_system && !contains(Strings{"pip", "uv"}, package.distribution.read_installer())) return;
  const Strings lost = lost_files(exam, package, owner);
  if (lost.empty()) return;
  const bool breaks = is_code(lost.front()) && package.site->role != Site::Role::base &&
                      exam.inventory.package(owner.name) == &package;
  exam.findings.add(package.distribution.metadata.string(),
                    {Kind::missing_file,
                     breaks ? Severity::error : Severity::warning,
                     absolute_path(package.site->folder / lost.front()).string(),
                     owner.label(),
                     {fmt::format("{} installed {}, which {} gone", owner.label(), quote_some(lost),
                                  lost.size() == 1 ? "is" : "are")},
                     exam.owners.how_to_reinstall(owner)});
}

/// A name that `package` provides and that `site` has too, or nothing.
std::string_view shared_name(const Package& package, const Site& site) {
  for (const std::string& file : package.files) {
    const std::string_view name = top_name_of(file);
    if (std::ranges::binary_search(site.top_names, name) &&
        std::ranges::binary_search(package.site->top_names, name)) {
      return name;
    }
  }
  return {};
}

std::string how_to_unhide(const Site& site) {
  if (site.role == Site::Role::user)
    return fmt::format("set PYTHONNOUSERSITE=1, or remove it from `{}`", site.folder);
  return fmt::format("take `{}` off PYTHONPATH{}", site.folder,
                     site.role == Site::Role::checkout ? ", unless that is what you want" : "");
}

void examine_hiding(const Examination& exam, const Package& package, const Site& site) {
  const host::Distribution& ours = package.distribution;
  const Package* winner = exam.inventory.package(ours.name);
  if (winner->site != &site) winner = nullptr;
  const std::string_view name = shared_name(package, site);
  if (winner == nullptr && name.empty()) return;

  // `pip install --user` is the usual way to upgrade a system's package, so there it is an error
  // only if something asks for another version than the one that wins.
  const auto is_refused = [&](const Package& user) {
    return winner != nullptr &&
           exam.owners.unmet_requirement({.package = &user}, exam.owners.of(*winner));
  };
  const bool differs = winner == nullptr || winner->distribution.version != ours.version;
  const bool breaks = site.role != Site::Role::checkout && differs &&
                      (exam.inventory.is_private() || site.role == Site::Role::foreign ||
                       std::ranges::any_of(exam.inventory.packages(), is_refused));
  const std::string hider =
      winner != nullptr ? winner->distribution.label() : fmt::format("`{}`", name);
  exam.findings.add(
      site.folder.string(),
      {Kind::shadowed_package,
       breaks ? Severity::error : Severity::warning,
       (site.folder / (name.empty() ? ours.name : std::string(name))).string(),
       ours.label(),
       {fmt::format("{} in `{}` hides the environment's {}", hider, site.folder, ours.label()),
        site.role == Site::Role::user ? "Python searches `~/.local` first"
                                      : "Python searches PYTHONPATH first"},
       how_to_unhide(site)});
}

}  // namespace

void examine_packages(const Examination& exam) {
  for (const Package& package : exam.inventory.packages()) {
    if (package.site->role != Site::Role::checkout) examine_files(exam, package);
    if (package.site->role != Site::Role::own) continue;
    for (const Site& site : exam.inventory.sites()) {
      if (site.role == Site::Role::own) break;
      if (site.role != Site::Role::standard_library) examine_hiding(exam, package, site);
    }
  }
}

}  // namespace envctl::check
