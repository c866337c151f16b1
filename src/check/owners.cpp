#include "check/owners.hpp"

#include "base/files.hpp"

namespace envctl::check {
namespace {

std::string folder_name_of(const Loaded& object) {
  return Path(object.path).parent_path().string();
}

}  // namespace

Owner Owners::of(const Package& package) const {
  const host::Distribution& distribution = package.distribution;
  return {distribution.name, distribution.version, distribution.read_installer() == "conda",
          &package};
}

Owner Owners::of(const Library* file) const {
  const Binary* binary = inventory_.binary(file);
  if (binary == nullptr) return {};
  const auto [place, fresh] = known_.try_emplace(file);
  Owner& owner = place->second;
  if (!fresh) return owner;
  if (binary->package != nullptr) return owner = of(*binary->package);
  if (subject_.lock) {
    for (const Record& record : subject_.lock->packages) {
      if (contains(record.sonames, file->soname()))
        return owner = {record.name, record.version.str()};
    }
  }
  return owner = conda_owner(binary->path).value_or(Owner());
}

std::optional<Owner> Owners::conda_owner(const Path& path) const {
  const Path relative = absolute_path(path).lexically_relative(subject_.python.prefix);
  for (const CondaRecord& record : conda_records_) {
    if (record.lists(relative.native())) return Owner{record.name, record.version, true};
  }
  return std::nullopt;
}

std::string Owners::describe(const Library* file, const std::string& path) const {
  const Binary* binary = inventory_.binary(file);
  std::string name = path;
  if (binary != nullptr && binary->site == nullptr)
    name = "lib/" + std::string(binary->file_name());
  if (binary != nullptr && binary->site != nullptr && binary->site->role == Site::Role::own)
    name = binary->name;
  const std::string label = of(file).label();
  return label.empty() ? fmt::format("`{}`", name) : fmt::format("`{}` ({})", name, label);
}

bool Owners::is_callers_doing(const Loaded& winner) const {
  if (winner.route == Route::preload) return contains(subject_.variable("LD_PRELOAD"), winner.name);
  if (winner.route != Route::library_path) return false;
  const std::string list = replace_all(subject_.variable("LD_LIBRARY_PATH"), ";", ":");
  return !subject_.lock || std::ranges::any_of(split(list, ':'), [&](std::string_view folder) {
    boost::system::error_code error;
    return fs::equivalent(std::string(folder), folder_name_of(winner), error);
  });
}

std::string Owners::why_loaded(const Loaded& winner, const Loaded* asker) const {
  const bool ours = !is_callers_doing(winner);
  std::string reason;
  switch (winner.route) {
    case Route::preload:
      return ours ? "it is preloaded" : "LD_PRELOAD names it";
    case Route::library_path:
      return ours ? "it is on the environment's library path"
                  : fmt::format("LD_LIBRARY_PATH has `{}`", folder_name_of(winner));
    case Route::path:
      reason = "it is opened by its path";
      break;
    case Route::rpath:
    case Route::runpath:
      reason = fmt::format("the {} of `{}` leads there",
                           winner.route == Route::rpath ? "RPATH" : "RUNPATH",
                           Path(winner.route_owner->path).filename());
      break;
    case Route::cache:
      reason = "the host's ld.so.cache lists it";
      break;
    case Route::default_folder:
      reason = "it is in one of the host's default directories";
      break;
  }
  if (asker == nullptr || asker->root == winner.root) return reason;
  return fmt::format("{} loads it first ({}), and the first copy of a soname serves the process",
                     describe(*winner.root), reason);
}

std::string Owners::how_to_avoid(const Loaded& winner) const {
  if (!is_callers_doing(winner)) return "";
  if (winner.route == Route::preload)
    return fmt::format("take `{}` out of LD_PRELOAD", winner.name);
  return fmt::format("take `{}` off LD_LIBRARY_PATH, or unload the module that adds it",
                     folder_name_of(winner));
}

std::optional<std::string> Owners::unmet_requirement(const Owner& user,
                                                     const Owner& provider) const {
  const auto version = Version::try_parse(provider.version);
  if (user.package == nullptr || !version) return std::nullopt;
  for (const Requirement& requirement : user.package->requirements(subject_.interpreter())) {
    if (requirement.name == provider.name && !requirement.versions.contains(*version))
      return requirement.name + requirement.versions.str();
  }
  return std::nullopt;
}

Finding make_finding(Kind kind, Need need, std::string path, const Owner& owner, Strings lines,
                     std::string fix) {
  return {.kind = kind,
          .severity = severity_of(need),
          .object = std::move(path),
          .package = owner.distribution_name(),
          .lines = std::move(lines),
          .fix = std::move(fix),
          .label = owner.label(),
          .urgent = need == Need::expected};
}

Finding Owners::finding(Kind kind, Need need, const Loaded& object, Strings lines,
                        std::string fix) const {
  return make_finding(kind, need, object.path, of(object.file), std::move(lines), std::move(fix));
}

std::string Owners::group_of(const Loaded& object) const {
  const Owner owner = of(object.file);
  return owner.name.empty() ? object.path : owner.name;
}

}  // namespace envctl::check
