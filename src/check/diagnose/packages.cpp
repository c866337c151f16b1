#include <algorithm>

#include "base/files.hpp"
#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

bool is_code(std::string_view file) {
  const bool aside =
      file.starts_with("../") || contains(file, "/tests/") || contains(file, "/test/");
  return !aside && (file.ends_with(".py") || is_shared_object_name(file));
}

/// The files that are gone and were installed. A conda package's RECORD is that of the wheel that
/// its recipe built, and the recipe may have moved or dropped files afterwards.
Strings lost_files(const Context& context, const Package& package, const Owner& owner) {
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
    return !is_code(file) || !context.owners.conda_owner(package.site->folder / file);
  });
  return lost;
}

void check_files(const Context& context, const Package& package) {
  if (package.absent_files.empty()) return;
  const Owner owner = context.owners.of(package);
  if (package.is_of_system()) return;
  const Strings lost = lost_files(context, package, owner);
  if (lost.empty()) return;
  const bool breaks = is_code(lost.front()) && package.site->role != Site::Role::base &&
                      context.inventory.package(owner.name) == &package;
  bool breaks_load = false;
  for (const std::string& file : lost) {
    if (is_shared_object_name(file)) breaks_load |= context.explain_by_loss_of(file);
  }
  context.findings.add(
      package.distribution.metadata.string(),
      make_finding(Kind::missing_file, breaks || breaks_load ? Need::required : Need::optional,
                   absolute_path(package.site->folder / lost.front()).string(), owner,
                   {fmt::format("{} installed {}, which {} gone", owner.label(), quote_some(lost),
                                lost.size() == 1 ? "is" : "are")},
                   how_to_reinstall(context.subject, owner)));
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

void check_hiding(const Context& context, const Package& package, const Site& site) {
  const host::Distribution& ours = package.distribution;
  const Package* winner = context.inventory.package(ours.name);
  if (winner->site != &site) winner = nullptr;
  const std::string_view name = shared_name(package, site);
  if (winner == nullptr && name.empty()) return;

  // `pip install --user` is the usual way to upgrade a system's package, so there it is an error
  // only if something asks for another version than the one that wins.
  const auto is_refused = [&](const Package& user) {
    return winner != nullptr &&
           context.owners.unmet_requirement({.package = &user}, context.owners.of(*winner));
  };
  const bool differs = winner == nullptr || winner->distribution.version != ours.version;
  const bool breaks = site.role != Site::Role::checkout && differs &&
                      (context.inventory.is_private() || site.role == Site::Role::foreign ||
                       std::ranges::any_of(context.inventory.packages(), is_refused));
  const std::string hider =
      winner != nullptr ? winner->distribution.label() : fmt::format("`{}`", name);
  context.findings.add(
      site.folder.string(),
      make_finding(
          Kind::shadowed_package, breaks ? Need::required : Need::optional,
          (site.folder / (name.empty() ? ours.name : std::string(name))).string(),
          context.owners.of(package),
          {fmt::format("{} in `{}` hides the environment's {}", hider, site.folder, ours.label()),
           site.role == Site::Role::user ? "Python searches `~/.local` first"
                                         : "Python searches PYTHONPATH first"},
          how_to_unhide(site)));
}

}  // namespace

void diagnose_packages(const Context& context) {
  for (const Package& package : context.inventory.packages()) {
    if (package.site->role != Site::Role::checkout) check_files(context, package);
    if (package.site->role != Site::Role::own) continue;
    for (const Site& site : context.inventory.sites()) {
      if (site.role == Site::Role::own) break;
      if (site.role != Site::Role::standard_library) check_hiding(context, package, site);
    }
  }
}

}  // namespace envctl::check
