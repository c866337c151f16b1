// NVIDIA's wheels keep each library in a folder of its own, with no link-time names, while builds
// expect one CUDA_HOME that holds them all.

#include <set>

#include "base/files.hpp"
#include "env/install_plan.hpp"
#include "env/library.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

using launch::folder_of;
using launch::name_of;

// The folders below `root` that match a glob.
Strings folders_on_disk(const Path& root, std::string_view glob) {
  const auto [first, rest] = split_once(glob, "/");
  Strings found;
  for (const std::string& name : list_folder(root)) {
    if (!glob_match(first, name) || !is_folder(root / name)) continue;
    const Strings more =
        rest.empty() ? Strings{(root / name).native()} : folders_on_disk(root / name, rest);
    found.insert(found.end(), more.begin(), more.end());
  }
  return found;
}

// The folders that a glob of some layout matches: in the generation, or as absolute paths in the
// base.
std::set<std::string> matching_folders(const InstallPlan& plan, Strings Layout::* key) {
  constexpr std::string_view kSite = "{site}/";
  std::set<std::pair<bool, std::string>> globs;
  for (const Package& package : plan.packages) {
    for (const std::string& glob : package.record->layout.*key) {
      globs.emplace(package.record->source() == Source::base, glob);
    }
  }
  std::set<std::string> found;
  for (const auto& [in_base, written] : globs) {
    if (written.starts_with('/')) {
      if (in_base) found.insert(written);
    } else if (in_base && plan.base && written.starts_with(kSite)) {
      for (const Path& site : plan.base->sites) {
        for (std::string& each : folders_on_disk(site, written.substr(kSite.size()))) {
          found.insert(std::move(each));
        }
      }
    } else if (!in_base) {
      const std::string glob = plan.expand(written);
      const std::string fixed = (glob + '/').substr(0, glob.find_first_of("*?"));
      std::string_view previous;
      for (const auto& [path, node] : plan.tree.below(folder_of(fixed))) {
        if (std::exchange(previous, folder_of(path)) == folder_of(path)) continue;
        for (auto folder = previous; !folder.empty(); folder = folder_of(folder)) {
          if (glob_match(glob, folder)) found.emplace(folder);
        }
      }
    }
  }
  return found;
}

// libcurand.so.10 is linked as libcurand.so.
void add_toolkit_library(Tree& tree, const Library& library) {
  const std::string_view name = library.name();
  const std::string short_name = fmt::format("{}.so", split_once(name, ".so").first);
  // nvcc links from lib, and torch from lib64.
  for (const std::string_view folder : {"lib", "lib64"}) {
    const std::string place = fmt::format("{}/{}/{}", kToolkitFolder, folder, short_name);
    tree.add_if_free(place, library.link_script(place));
  }
  if (short_name == name) return;
  for (const std::string& place :
       {fmt::format("{}/lib64/{}", kToolkitFolder, name), joined(kLoadNamesFolder, short_name)}) {
    tree.add_if_free(place, library.forwarder(place));
  }
}

// nvcc's own headers win over a wheel's copies of them.
void add_toolkit_part(Tree& tree, const std::string& folder) {
  for (const auto& [path, node] : tree.copy_below(folder + "/include")) {
    const bool is_python = path.ends_with(".py") || path.ends_with(".pyc");
    if (!is_python)
      tree.add_if_free(std::string(kToolkitFolder) + path.substr(folder.size()), node);
  }
  for (const auto& [path, node] : tree.copy_below(folder + "/lib")) {
    if (node.content == Node::Content::library && node.member != nullptr) {
      add_toolkit_library(tree, Library(path, node.source(), node.owner));
    } else if (path.ends_with(".a")) {
      tree.add_if_free(fmt::format("{}/lib/{}", kToolkitFolder, name_of(path)), node);
    }
  }
}

void copy_base_headers(Tree& tree, const Path& from, const std::string& to) {
  for (const std::string& name : list_folder(from)) {
    if (name.starts_with("__") && (name.ends_with(".py") || name == "__pycache__")) continue;
    if (is_folder(from / name)) {
      copy_base_headers(tree, from / name, joined(to, name));
    } else if (tree.find(joined(to, name)) == nullptr) {
      tree.add(joined(to, name), Node::written(nullptr, read_file(from / name)));
    }
  }
}

void add_base_toolkit_part(Tree& tree, const Path& folder) {
  copy_base_headers(tree, folder / "include", joined(kToolkitFolder, "include"));
  for (const std::string& name : list_folder(folder / "lib")) {
    const Path file = folder / "lib" / name;
    if (!glob_match("lib*.so*", name) || !is_file(file)) continue;
    add_toolkit_library(tree, Library(file.native(), file, nullptr));
  }
}

// Build systems test for static libraries and stubs by name, and some of them read the files.
void mirror_lib_as_lib64(Tree& tree) {
  const std::string lib = joined(kToolkitFolder, "lib");
  for (const auto& [path, node] : tree.copy_below(lib)) {
    if (!path.ends_with(".a") && !contains(path, "/stubs/")) continue;
    tree.add_if_free(lib + "64" + path.substr(lib.size()), node);
  }
}

}  // namespace

void add_library_folders(InstallPlan& plan) {
  Tree& tree = plan.tree;
  Strings& folders = plan.config.library_folders;
  for (const std::string& folder : matching_folders(plan, &Layout::libraries)) {
    if (!contains(folders, folder)) folders.push_back(folder);
  }
  // With no nvcc of ours, a base keeps the CUDA_HOME that it came with.
  const bool has_nvcc = tree.find(joined(kToolkitFolder, "bin/nvcc")) != nullptr;
  for (const std::string& folder : matching_folders(plan, &Layout::toolkit)) {
    if (!folder.starts_with('/')) {
      add_toolkit_part(tree, folder);
    } else if (has_nvcc) {
      add_base_toolkit_part(tree, folder);
    }
  }
  mirror_lib_as_lib64(tree);
  if (!tree.below(kLoadNamesFolder).empty()) folders.emplace_back(kLoadNamesFolder);
}

}  // namespace envctl::env
