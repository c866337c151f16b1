#include "env/library.hpp"

#include <map>

#include "base/fd.hpp"
#include "base/parallel.hpp"
#include "elf/object.hpp"
#include "env/forwarder.hpp"
#include "env/install_plan.hpp"
#include "launch/words.hpp"

namespace envctl::env {

using launch::folder_of;
using launch::name_of;

Library::Library(std::string path, const Path& file, const Record* owner)
    : path_(std::move(path)), owner_(owner) {
  const MappedFile mapped(file);
  try {
    const elf::Object object(mapped.bytes());
    versions_.assign(object.version_definitions().begin(), object.version_definitions().end());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `check` reports a malformed library
  }
}

std::string_view Library::name() const {
  return name_of(path_);
}

std::string Library::way_from(std::string_view place) const {
  return path_.starts_with('/') ? path_ : launch::relative_path(folder_of(place), path_);
}

Node Library::forwarder(std::string_view place) const {
  const std::string way = path_.starts_with('/') ? path_ : "$ORIGIN/" + way_from(place);
  // Asking by name lets a copy that is loaded already serve, but its own name would find itself.
  return Node::written(owner_, name_of(place) == name()
                                   ? make_forwarder(way, "", versions_)
                                   : make_forwarder(name(), folder_of(way), versions_));
}

Node Library::link_script(std::string_view place) const {
  return Node::written(owner_, fmt::format("INPUT(\"{}\")\n", way_from(place)));
}

namespace {

// A library and all its names. Two copies would load twice, and double the size of a `cp -r`.
struct Family {
  std::string original;
  Strings names;
  Node file;
  std::optional<Library> library;
};

// The real file goes under its soname. Conda's torch links torch/lib/libc10.so to lib/libc10.so,
// and both loads and links it by the former, which only the real file can serve.
std::string home_of(const Family& family, const std::string& site) {
  const std::string_view soname =
      family.file.soname().empty() ? name_of(family.original) : family.file.soname();
  std::string home = family.original;
  for (const std::string& name : family.names) {
    if (name_of(name) != soname) continue;
    if (folder_of(family.original) == "lib" && launch::is_under(name, site)) return name;
    if (folder_of(name) == folder_of(family.original)) home = name;
  }
  return home;
}

// `-L PREFIX/lib -lNAME`, as pkg-config and mpicc give it, finds no `libNAME.so` there. The linker
// tries `libNAME.a` next, which may be a script, and which no loader looks for.
void add_archive_name(Tree& tree, const Library& library, std::string_view place,
                      const std::vector<Alias>& others) {
  std::string archive = fmt::format("{}.a", place.substr(0, place.rfind('.')));
  if (contains(others, archive, &Alias::path)) return;
  tree.add_if_free(std::move(archive), library.link_script(place));
}

void add_name(InstallPlan& plan, const Family& family, const std::string& place,
              const std::vector<Alias>& others) {
  Tree& tree = plan.tree;
  const Library& library = *family.library;
  const std::string_view name = name_of(place);
  const bool in_lib = folder_of(place) == "lib";
  const bool for_linker = name.starts_with("lib") && name.ends_with(".so");
  if (in_lib && for_linker) {
    // No one file suits both the linker and `dlopen`, so each has a folder of its own.
    const std::string link = joined(kLinkNamesFolder, name);
    const std::string load = joined(kLoadNamesFolder, name);
    tree.add_if_free(link, library.link_script(link));
    add_archive_name(tree, library, place, others);
    const bool is_found = contains(plan.config.library_folders, folder_of(library.path()));
    if (name != library.name() || !is_found) tree.add_if_free(load, library.forwarder(load));
  } else if (!in_lib && name == library.name()) {
    tree.add(place, family.file);
  } else if (for_linker && !launch::is_under(place, plan.site())) {
    tree.add(place, library.link_script(place));
  } else {
    tree.add(place, library.forwarder(place));
  }
}

}  // namespace

void name_libraries(InstallPlan& plan, std::vector<Alias>& aliases) {
  std::map<std::string, Strings> names;
  std::erase_if(aliases, [&](const Alias& alias) {
    const Node& target = *plan.tree.find(alias.target);
    if (target.content != Node::Content::library || target.is_verbatim()) return false;
    names[alias.target].push_back(alias.path);
    return true;
  });
  std::vector<Family> families;
  for (auto& [path, others] : names) {
    others.push_back(path);
    families.push_back({path, std::move(others), plan.tree.take(path)});
  }
  const std::string site = plan.site();
  parallel_for(families.size(), [&](size_t index) {
    Family& family = families[index];
    family.library.emplace(home_of(family, site), family.file.source(), family.file.owner);
  });

  Strings& folders = plan.config.library_folders;
  for (const Family& family : families) {
    const std::string& home = family.library->path();
    plan.tree.add(home, family.file);
    const std::string folder(folder_of(home));
    if (folder != folder_of(family.original)) {
      plan.config.moved_libraries.push_back(home);
      if (!contains(folders, folder)) folders.push_back(folder);
    }
    for (const std::string& name : family.names) {
      if (name != home) add_name(plan, family, name, aliases);
    }
  }
}

}  // namespace envctl::env
