#include "check/inventory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>
#include <unordered_set>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "manifest/libraries.hpp"
#include "spec/marker.hpp"

namespace envctl::check {
namespace {

struct Listing {
  /// Relative to the folder that was listed, in no order.
  Strings files;
  Strings links;
};

struct FolderCloser {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

unsigned type_of_entry(DIR* folder, const dirent& entry) {
  struct stat status{};
  if (entry.d_type != DT_UNKNOWN) return entry.d_type;
  if (::fstatat(::dirfd(folder), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
    return DT_UNKNOWN;
  return IFTODT(status.st_mode);
}

/// Lists `root/prefix`, where `prefix` is empty or ends in a slash. Returns its folders, likewise.
Strings list_level(const std::string& root, const std::string& prefix, bool packages_only,
                   Listing& listing) {
  Strings folders;
  const std::unique_ptr<DIR, FolderCloser> folder(::opendir((root + "/" + prefix).c_str()));
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || name == "__pycache__") continue;
    std::string path = prefix + entry->d_name;
    const unsigned type = type_of_entry(folder.get(), *entry);
    if (type != DT_DIR) {
      (type == DT_LNK ? listing.links : listing.files).push_back(std::move(path));
    } else if (!packages_only || is_file(Path(root) / path / "__init__.py")) {
      folders.push_back(path + "/");
    }
  }
  return folders;
}

void move_onto(Strings& all, Strings& more) {
  all.insert(all.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

/// What lies under a folder, without bytecode caches and without following links. It takes one
/// pass over each folder and examines no file, which is what a parallel file system is slow at.
/// With `packages_only`, it enters only folders that have an `__init__.py`.
Listing list_site(const Path& folder, bool packages_only) {
  Listing all;
  // Level by level, since one package may hold most of the files.
  for (Strings level{""}; !level.empty();) {
    std::vector<Listing> listings(level.size());
    std::vector<Strings> below(level.size());
    parallel_for(level.size(), [&](size_t index) {
      below[index] = list_level(folder.string(), level[index], packages_only, listings[index]);
    });
    level.clear();
    for (size_t index = 0; index < listings.size(); ++index) {
      move_onto(all.files, listings[index].files);
      move_onto(all.links, listings[index].links);
      move_onto(level, below[index]);
    }
  }
  return all;
}

bool is_under(const Path& path, const Path& folder) {
  return path.native().starts_with(folder.native() + "/");
}

bool holds_installed_packages(const Path& folder) {
  if (folder.filename() == "site-packages" || folder.filename() == "dist-packages") return true;
  return ::access(folder.c_str(), R_OK) == 0 &&
         std::ranges::any_of(list_folder(folder),
                             [](const std::string& name) { return name.ends_with(".dist-info"); });
}

/// Unset for a folder that holds nothing to check.
std::optional<Site::Role> role_of(const Path& folder, const Subject& subject) {
  using enum Site::Role;
  const host::Python& python = subject.python;
  if (::access(folder.c_str(), R_OK | X_OK) != 0 || !is_folder(folder)) return std::nullopt;
  if (is_file(folder / "os.py")) return std::nullopt;
  const bool has_base = subject.lock && !subject.lock->base.empty();
  if (has_base && !is_under(folder, python.prefix) && !is_under(folder, subject.generation))
    return folder.filename() == "lib-dynload" || holds_installed_packages(folder) ? base : checkout;
  if (folder.filename() == "lib-dynload") return standard_library;
  if (contains(python.sites, folder)) return own;
  if (folder == python.user_site) return user;
  return holds_installed_packages(folder) ? foreign : checkout;
}

/// Namespace packages are left out, since they merge rather than hide each other.
Strings importable_names(const Listing& listing) {
  std::set<std::string> names;
  for (const std::string& path : listing.files) {
    const std::string_view below = split_once(path, "/").second;
    const bool module = below.empty() && (path.ends_with(".py") || path.ends_with(".so"));
    if (module || below == "__init__.py") names.emplace(top_name_of(path));
  }
  return {names.begin(), names.end()};
}

Strings absent_among(const Strings& files, const std::unordered_set<std::string_view>& present,
                     const Path& site) {
  Strings absent;
  for (const std::string& file : files) {
    if (present.contains(file) || file.ends_with(".pyc")) continue;
    if (::access((site / file).c_str(), F_OK) != 0 && errno != EACCES) absent.push_back(file);
  }
  return absent;
}

}  // namespace

bool is_shared_object_name(std::string_view name) {
  const size_t suffix = name.rfind(".so");
  if (suffix == std::string_view::npos) return false;
  const std::string_view rest = name.substr(suffix + 3);
  return rest.empty() || (rest[0] == '.' && rest.find_first_not_of(".0123456789") == rest.npos);
}

std::string_view top_name_of(std::string_view relative) {
  return relative.substr(0, relative.find_first_of("/."));
}

bool Package::meets(const Requirement& requirement) const {
  const auto version = Version::try_parse(distribution.version);
  return requirement.name == distribution.name && version &&
         requirement.versions.contains(*version);
}

std::vector<Requirement> Package::requirements(const Interpreter& python) const {
  std::vector<Requirement> found;
  for (const std::string& text : distribution.requirements) {
    // Most are for extras, and parsing them all would be a good part of a check.
    if (contains(text, "extra ==")) continue;
    try {
      Requirement requirement = Requirement::parse(text);
      if (marker_holds(requirement.marker, python)) found.push_back(std::move(requirement));
    } catch (const Error&) {
      continue;  // Old packages hold requirements that no installer reads today.
    }
  }
  return found;
}

bool Package::is_of_system() const {
  return site->folder.native().starts_with("/usr/lib") &&
         !contains(Strings{"pip", "uv"}, distribution.read_installer());
}

Inventory::Inventory(const Subject& subject, ElfCache& elf_cache) : elf_cache_(elf_cache) {
  const Path& prefix = subject.python.prefix;
  private_ =
      subject.lock || is_folder(prefix / "conda-meta") || prefix != subject.python.base_prefix;
  for (const Path& folder : subject.python.path) {
    if (const auto role = role_of(folder, subject)) add_site(folder, *role);
  }
  if (private_) add_libraries(prefix);
  if (subject.is_venv) add_libraries(subject.generation);
}

// Only the top of `lib` is for run time. Below it are stubs, sysroots and link-only names.
void Inventory::add_libraries(const Path& prefix) {
  // Wheels put libraries there too, two folders above site-packages.
  constexpr std::string_view kUp = "../../";
  std::map<std::string_view, const Package*> owners;
  for (const Package& package : packages_) {
    for (const std::string_view file : package.files) {
      if (file.starts_with(kUp)) owners.emplace(file.substr(file.rfind('/') + 1), &package);
    }
  }
  for (const std::string& name : list_folder(prefix / "lib")) {
    if (!contains(name, ".so")) continue;
    const std::string path = (prefix / "lib" / name).string();
    const auto owner = owners.find(name);
    add_binary({path, path, nullptr, owner != owners.end() ? owner->second : nullptr});
  }
}

void Inventory::add_site(const Path& folder, Site::Role role) {
  const Listing listing = list_site(folder, /*packages_only=*/role == Site::Role::checkout);
  const Site& site = sites_.emplace_back(Site{folder, role, importable_names(listing)});
  const std::unordered_set<std::string_view> present(listing.files.begin(), listing.files.end());

  std::map<std::string_view, const Package*> owners;
  for (const Strings* names : {&listing.files, &listing.links}) {
    for (const std::string& name : *names) {
      if (is_shared_object_name(name)) owners.emplace(name, nullptr);
    }
  }
  for (host::Distribution& distribution : host::read_distributions(folder)) {
    Package& package = packages_.emplace_back(Package{std::move(distribution), &site});
    package.files = package.distribution.read_files();
    package.absent_files = absent_among(package.files, present, folder);
    for (const std::string& file : package.files) {
      if (!is_shared_object_name(file)) continue;
      if (const auto owned = owners.find(file); owned != owners.end()) owned->second = &package;
    }
  }
  for (const auto& [name, package] : owners) {
    add_binary({(folder / std::string(name)).string(), std::string(name), &site, package,
                is_hidden(name, site)});
  }
}

void Inventory::add_binary(Binary binary) {
  const Library* file = elf_cache_.open(binary.path);
  if (file == nullptr) return;
  binary.file = file;
  const Binary& added = binaries_.emplace_back(std::move(binary));
  by_file_.emplace(file, &added);
  by_file_name_.emplace(added.file_name(), &added);
}

bool Inventory::is_hidden(std::string_view name, const Site& site) const {
  // auditwheel keeps a package's libraries beside it, in NAME.libs.
  const std::string_view top = top_name_of(name);
  return std::ranges::any_of(sites_, [&](const Site& earlier) {
    return &earlier != &site && std::ranges::binary_search(earlier.top_names, top);
  });
}

const Package* Inventory::package(std::string_view name) const {
  const auto found = std::ranges::find_if(
      packages_, [&](const Package& each) { return each.distribution.name == name; });
  return found != packages_.end() ? &*found : nullptr;
}

const Binary* Inventory::binary(const Library* file) const {
  const auto found = by_file_.find(file);
  return found != by_file_.end() ? found->second : nullptr;
}

std::vector<const Binary*> Inventory::copies_of(std::string_view name) const {
  std::vector<const Binary*> copies;
  for (auto [each, end] = by_file_name_.equal_range(name); each != end; ++each) {
    if (each->second->file->is_loadable()) copies.push_back(each->second);
  }
  if (!copies.empty() && library_facts().host_family_of(name) != nullptr) copies.clear();
  return copies;
}

const Binary* Inventory::other_release_of(std::string_view name) const {
  const std::string stem = fmt::format("{}.so.", split_once(name, ".so").first);
  const auto found = by_file_name_.lower_bound(stem);
  const bool is_other = found != by_file_name_.end() && found->first.starts_with(stem) &&
                        !by_file_name_.contains(name);
  return is_other ? found->second : nullptr;
}

const Binary* Inventory::provider_of(const elf::Symbol& symbol,
                                     const std::function<bool(const Binary&)>& accept) const {
  const elf::Query query(symbol.name, symbol.version);
  for (const Binary& binary : binaries_) {
    const Library* file = binary.file;
    if (!binary.hidden && file->is_loadable() && file->defines(query) && accept(binary))
      return &binary;
  }
  return nullptr;
}

}  // namespace envctl::check
