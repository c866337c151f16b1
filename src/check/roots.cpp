#include "check/roots.hpp"

#include <algorithm>
#include <unordered_set>

namespace envctl::check {
namespace {

bool links_first_package(const Library& file) {
  return std::ranges::any_of(file.object->needed(), [](std::string_view name) {
    return glob_match_any(library_facts().first.libraries, name);
  });
}

/// Unset for a file that is not meant for this Python's process.
std::optional<Need> need_of(const Binary& binary, const host::Python& python) {
  const Library& file = *binary.file;
  const bool optional = glob_match_any(library_facts().optional_modules, binary.name) ||
                        binary.site->role == Site::Role::checkout ||
                        binary.site->role == Site::Role::base;
  if (is_module(binary, python)) return optional ? Need::optional : Need::required;
  const std::string_view name = binary.file_name();
  if (contains(name, ".cpython-") && !name.ends_with(python.extension_suffix)) return std::nullopt;
  if (!file.object) {
    // Anything else that is not ELF is a linker script, or a link that an archive flattened.
    if (!file.bytes().empty() && !elf::has_magic(file.bytes())) return std::nullopt;
    return optional || binary.package == nullptr || file.bytes().empty() ? Need::optional
                                                                         : Need::required;
  }
  if (!file.is_loadable() || library_facts().host_family_of(file.soname()) != nullptr)
    return std::nullopt;
  if (!links_first_package(file) || top_name_of(binary.name) == library_facts().first.package)
    return Need::unused;
  return optional ? Need::optional : Need::extension;
}

}  // namespace

bool is_module(const Binary& binary, const host::Python& python) {
  const Library& file = *binary.file;
  const std::string_view name = binary.file_name();
  const std::string_view suffix = name.substr(name.find('.'));
  // A tag may come first, as in `MPI.mpich.abi3.so`, for the package's own finder.
  if (suffix.ends_with(python.extension_suffix)) return true;
  if (suffix.ends_with(".abi3.so")) return !file.is_foreign();
  if (suffix != ".so") return false;
  if (!file.object) return !name.starts_with("lib");
  return file.defines(elf::Query(fmt::format("PyInit_{}", top_name_of(name))));
}

ImportSteps first_import(const Subject& subject, const Inventory& inventory) {
  ImportSteps steps;
  const auto add = [&](const Strings& names, Visibility visibility) {
    const auto found = std::ranges::find_if(inventory.binaries(), [&](const Binary& binary) {
      return !binary.hidden && contains(names, binary.name);
    });
    if (found != inventory.binaries().end()) steps.push_back({&*found, visibility});
  };
  for (const std::string& name : library_facts().first.global) add({name}, Visibility::global);
  for (const std::string& module : library_facts().first.modules) {
    const std::string stem = replace_all(module, ".", "/");
    add({stem + subject.python.extension_suffix, stem + ".abi3.so", stem + ".so"},
        Visibility::local);
  }
  return steps;
}

std::vector<Root> all_roots(const Subject& subject, const Inventory& inventory) {
  std::vector<Root> roots;
  std::unordered_set<std::string_view> needed;
  for (const Binary& binary : inventory.binaries()) {
    if (binary.site == nullptr || binary.hidden) continue;
    const Library& file = *binary.file;
    if (const auto need = need_of(binary, subject.python)) roots.push_back({&binary, *need});
    if (file.object) needed.insert(file.object->needed().begin(), file.object->needed().end());
  }
  // A library that another needs goes last: it may count on that one's RPATH.
  std::ranges::stable_sort(roots, {}, [&](const Root& root) {
    return std::pair(root.need, needed.contains(root.binary->file_name()));
  });
  return roots;
}

}  // namespace envctl::check
