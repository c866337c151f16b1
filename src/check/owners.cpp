#include "check/owners.hpp"

#include <cstring>

#include "base/files.hpp"
#include "model/marker.hpp"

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

// The records run to tens of megabytes of JSON, so they are searched rather than parsed.
std::optional<Owner> Owners::conda_owner(const Path& path) const {
  const Path& prefix = subject_.python.prefix;
  if (!conda_records_) {
    conda_records_.emplace();
    for (const std::string& name : list_folder(prefix / "conda-meta")) {
      if (name.ends_with(".json") && is_file(prefix / "conda-meta" / name))
        conda_records_->emplace_back(name, MappedFile(prefix / "conda-meta" / name));
    }
  }
  const std::string quoted = fmt::format("\"{}\"", absolute_path(path).lexically_relative(prefix));
  for (const auto& [name, record] : *conda_records_) {
    const std::string_view text = record.bytes();
    if (text.empty() || ::memmem(text.data(), text.size(), quoted.data(), quoted.size()) == nullptr)
      continue;
    // NAME-VERSION-BUILD.json
    const std::string stem = name.substr(0, name.rfind('-'));
    const size_t dash = stem.rfind('-');
    return Owner{stem.substr(0, dash), stem.substr(dash + 1), true};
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
      reason = "it is in one of the host's default folders";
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

std::string Owners::how_to_reinstall(const Owner& owner) const {
  const bool in_base = owner.package != nullptr && owner.package->site->role == Site::Role::base;
  if (subject_.lock && !in_base) return "run `envctl verify --repair`";
  if (owner.name.empty()) return "install it again from where it came";
  if (owner.conda)
    return fmt::format("reinstall {} with conda's `--force-reinstall`", owner.label());
  return fmt::format("run `pip install --force-reinstall --no-deps {}=={}`, or build it again",
                     owner.name, owner.version);
}

std::optional<std::string> Owners::unmet_requirement(const Owner& user,
                                                     const Owner& provider) const {
  const auto version = Version::try_parse(provider.version);
  if (user.package == nullptr || !version) return std::nullopt;
  for (const std::string& text : user.package->distribution.requirements) {
    try {
      const Requirement requirement = Requirement::parse(text);
      if (requirement.name == provider.name && !requirement.versions.contains(*version) &&
          marker_holds(requirement.marker, subject_.python.version)) {
        return requirement.name + requirement.versions.str();
      }
    } catch (const Error&) {
      continue;  // Old packages hold requirements that no installer reads today.
    }
  }
  return std::nullopt;
}

Finding Owners::finding(Kind kind, Severity severity, const Loaded& object, Strings lines,
                        std::string fix) const {
  return {kind, severity, object.path, of(object.file).label(), std::move(lines), std::move(fix)};
}

std::string Owners::group_of(const Loaded& object) const {
  const Owner owner = of(object.file);
  return owner.name.empty() ? object.path : owner.name;
}

}  // namespace envctl::check
