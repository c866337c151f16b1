// What is installed where Python looks: the folders, their packages and their shared objects.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/elf_cache.hpp"
#include "check/subject.hpp"
#include "host/distributions.hpp"
#include "spec/requirement.hpp"

namespace envctl::check {

/// A folder on sys.path.
struct Site {
  enum class Role {
    own,
    standard_library,
    base,      ///< Of the installation under a generation.
    user,      ///< `~/.local`.
    foreign,   ///< Another installation's packages, through PYTHONPATH or a .pth file.
    checkout,  ///< Any other folder.
  };

  Path folder;
  Role role;
  /// The packages and modules that can be imported from it.
  Strings top_names;
};

struct Package {
  host::Distribution distribution;
  const Site* site;
  /// As it lists them, relative to the site.
  Strings files;
  /// Those of them that do not exist.
  Strings absent_files;

  bool meets(const Requirement& requirement) const;
  /// What it requires of others under this Python, without its extras.
  std::vector<Requirement> requirements(const Interpreter& python) const;
  /// Whether a Linux distribution installed it, which rearranges files and requirements.
  bool is_of_system() const;
};

/// A file that is named like a shared object.
struct Binary {
  std::string path;
  std::string name;  ///< Relative to its site; the whole path if it is in the prefix's `lib`.
  const Site* site = nullptr;
  const Package* package = nullptr;
  /// An earlier folder on sys.path has a package of the same name.
  bool hidden = false;
  const Library* file = nullptr;

  std::string_view file_name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

class Inventory {
 public:
  Inventory(const Subject& subject, ElfCache& elf_cache);

  /// In the order of sys.path.
  const std::deque<Site>& sites() const { return sites_; }
  const std::deque<Package>& packages() const { return packages_; }
  const std::deque<Binary>& binaries() const { return binaries_; }

  /// The package of this name that Python would find, or null.
  const Package* package(std::string_view name) const;
  /// The installed binary that is this file, or null for one of the host's.
  const Binary* binary(const Library* file) const;
  /// The installed libraries with this file name, but for stand-ins for the host's, such as stubs.
  std::vector<const Binary*> copies_of(std::string_view name) const;
  /// The first installed binary that exports a symbol and that `accept` takes, or null.
  const Binary* provider_of(const elf::Symbol& symbol,
                            const std::function<bool(const Binary&)>& accept) const;
  /// An installed library of the same name but for its number, such as libcudart.so.11.0 for .12.
  const Binary* other_release_of(std::string_view name) const;

  /// A venv, a conda environment or a generation, rather than the system's or a module's Python.
  bool is_private() const { return private_; }

 private:
  void add_site(const Path& folder, Site::Role role);
  void add_libraries(const Path& prefix);
  void add_binary(Binary binary);
  bool is_hidden(std::string_view name, const Site& site) const;

  ElfCache& elf_cache_;
  bool private_;
  std::deque<Site> sites_;
  std::deque<Package> packages_;
  std::deque<Binary> binaries_;
  std::multimap<std::string_view, const Binary*> by_file_name_;
  std::unordered_map<const Library*, const Binary*> by_file_;
};

/// `libx.so`, `libx.so.1.2` and `x.abi3.so`, but not `libx.so.debug` or `x.sources`.
bool is_shared_object_name(std::string_view name);
/// What is imported to reach a file of a site: "torch" for `torch/lib/libc10.so`.
std::string_view top_name_of(std::string_view relative);

}  // namespace envctl::check
