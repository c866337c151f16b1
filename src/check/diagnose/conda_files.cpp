// Files that `conda-meta` lists but that are gone, as after `pip uninstall` or a purge of scratch.
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "check/diagnose/context.hpp"

namespace envctl::check {
namespace {

/// Tells which files exist from one listing of each folder, which spares a parallel file system.
class FolderListings {
 public:
  explicit FolderListings(Path prefix) : prefix_(std::move(prefix)) {}

  bool lacks(std::string_view file) {
    const size_t slash = file.rfind('/');
    const auto [place, fresh] = names_.try_emplace(file.substr(0, slash));
    if (fresh) {
      const Path folder = prefix_ / std::string(place->first);
      const bool readable = ::access(folder.c_str(), R_OK) == 0;
      if (readable || errno != EACCES)
        place->second = readable && is_folder(folder) ? list_folder(folder) : Strings();
    }
    return place->second && !std::ranges::binary_search(*place->second, file.substr(slash + 1));
  }

 private:
  Path prefix_;
  std::map<std::string_view, std::optional<Strings>> names_;
};

bool is_python_code(std::string_view file) {
  return file.starts_with("lib/python") && (file.ends_with(".py") || file.ends_with(".so")) &&
         !contains(file, "/test/") && !contains(file, "/tests/");
}

bool is_used_at_run_time(std::string_view file) {
  return is_python_code(file) || file.starts_with("bin/") ||
         (file.starts_with("lib/") && is_shared_object_name(file) && !contains(file, "/test"));
}

/// The name of the Python distribution in a conda package, or nothing.
std::string distribution_in(const Strings& files) {
  for (const std::string_view file : files) {
    const std::string_view top = split_once(split_once(file, "/site-packages/").second, "/").first;
    if (top.ends_with(".dist-info") || top.ends_with(".egg-info"))
      return normalize_name(split_once(top.substr(0, top.rfind('.')), "-").first);
  }
  return "";
}

void check_record(const Context& context, const CondaRecord& record, FolderListings& listings) {
  const Strings files = record.strings("files");
  const std::string distribution = distribution_in(files);
  // Its RECORD is checked, or pip has put another release in its place.
  const Package* installed = context.inventory.package(distribution);
  if (installed != nullptr && !context.owners.of(*installed).conda) return;
  Strings lost;
  bool breaks_load = false;
  for (const std::string_view file : files) {
    if (installed != nullptr && contains(file, "/site-packages/")) continue;
    if (!is_used_at_run_time(file) || !listings.lacks(file)) continue;
    lost.emplace_back(file);
    breaks_load |= context.explain_by_loss_of(file);
  }
  if (lost.empty()) return;
  std::ranges::stable_partition(lost,
                                [](const std::string& file) { return file.starts_with("lib/"); });
  // To remove a package that nothing else needs is the user's right.
  const bool is_needed =
      distribution.empty() ||
      std::ranges::any_of(context.owners.conda_records(),
                          [&](const auto& other) { return other.depends_on(record.name); });
  Need need = lost.front().starts_with("lib/") ? Need::expected : Need::optional;
  if (breaks_load || (is_needed && std::ranges::any_of(lost, is_python_code)))
    need = Need::required;
  const Owner owner{record.name, record.version, true};
  Finding finding = make_finding(
      Kind::missing_file, need, (context.subject.python.prefix / lost.front()).string(), owner,
      {fmt::format("`conda-meta` says that {} installed {}, which {} gone", owner.label(),
                   quote_some(lost), lost.size() == 1 ? "is" : "are")},
      how_to_reinstall(context.subject, owner));
  finding.culprit = distribution;
  context.findings.add("conda " + record.name, std::move(finding));
}

}  // namespace

void diagnose_conda_files(const Context& context) {
  FolderListings listings(context.subject.python.prefix);
  for (const CondaRecord& record : context.owners.conda_records())
    check_record(context, record, listings);
}

}  // namespace envctl::check
