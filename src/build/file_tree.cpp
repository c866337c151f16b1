#include "build/file_tree.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "build/git.hpp"
#include "launch/names.hpp"
#include "launch/project.hpp"

namespace envctl::build {
namespace {

using Skip = std::function<bool(const std::string& path)>;

void list_below(FileTree& tree, const std::string& folder, const Skip& skip) {
  for (const std::string& name : list_folder(tree.root / folder)) {
    const std::string path = folder + name;
    if (skip(path)) continue;
    const Path whole = tree.root / path;
    struct stat status{};
    if (::lstat(whole.c_str(), &status) != 0) throw os_error("examine", whole);
    if (S_ISDIR(status.st_mode)) {
      list_below(tree, path + "/", skip);
    } else if (S_ISLNK(status.st_mode)) {
      tree.items.push_back({path, false, fs::read_symlink(whole).native()});
    } else if (S_ISREG(status.st_mode)) {
      tree.items.push_back({path, (status.st_mode & S_IXUSR) != 0});
    }
  }
}

FileTree list_tree(const Path& root, const Skip& skip) {
  FileTree tree{root};
  list_below(tree, "", skip);
  std::ranges::sort(tree.items, {}, &FileTree::Item::path);
  return tree;
}

bool is_leftover(const Path& root, const std::string& path) {
  static const Strings names{".git",
                             "__pycache__",
                             "*.egg-info",
                             std::string(launch::kDefaultPrefix) + "*",
                             launch::lock_name(""),
                             launch::lock_name("*"),
                             std::string(launch::kProjectFile)};
  static const Strings outputs{"/**build/lib", "/**build/lib.*", "/**build/temp.*",
                               "/**build/bdist.*"};
  if (glob_match_any(names, Path(path).filename().native())) return true;
  if (!is_folder(root / path)) return false;
  const auto holds = [&](std::string_view mark) {
    return is_file(root / path / std::string(mark));
  };
  return glob_match_any(outputs, "/" + path) || holds("CMakeCache.txt") || holds("pyvenv.cfg") ||
         holds("CACHEDIR.TAG") || (holds(launch::kCurrentFile) && holds("format"));
}

bool leads_out(const FileTree::Item& item) {
  const Path target = (Path(item.path).parent_path() / item.link).lexically_normal();
  return item.link.starts_with('/') || (!item.link.empty() && *target.begin() == "..");
}

}  // namespace

FileTree FileTree::of_folder(const Path& root) {
  return list_tree(root, [](const std::string&) { return false; });
}

FileTree FileTree::of_checkout(const Path& root) {
  const std::set<std::string> ignored = ignored_by_git(root);
  FileTree tree = list_tree(root, [&](const std::string& path) {
    return ignored.contains(path) || is_leftover(root, path);
  });
  std::erase_if(tree.items, leads_out);
  return tree;
}

FileTree FileTree::of_entry(const store::Entry& entry) {
  FileTree tree{entry.root};
  for (const store::Member& member : entry.members) {
    if (member.type == store::Member::Type::file) {
      tree.items.push_back({member.path, member.executable});
    } else if (member.type == store::Member::Type::symlink) {
      tree.items.push_back({member.path, false, member.detail});
    }
  }
  return tree;
}

FileTree FileTree::below(const std::string& folder) const {
  if (folder.empty()) return *this;
  FileTree inner{root / folder};
  for (const Item& item : items) {
    if (!item.path.starts_with(folder + "/")) continue;
    inner.items.push_back({item.path.substr(folder.size() + 1), item.executable, item.link});
  }
  return inner;
}

FileTree FileTree::without_top_folder() const {
  if (items.empty()) return *this;
  FileTree inner = below(std::string(split_once(items.front().path, "/").first));
  return inner.items.size() == items.size() ? inner : *this;
}

std::string FileTree::hash() const {
  Strings digests(items.size());
  parallel_for(items.size(), [&](size_t i) {
    digests[i] = items[i].link.empty() ? sha256_file(root / items[i].path) : sha256(items[i].link);
  });
  Sha256 whole;
  for (size_t i = 0; i < items.size(); ++i) {
    const char kind = !items[i].link.empty() ? 'l' : items[i].executable ? 'x' : 'f';
    whole.update(fmt::format("{} {} {}{}", kind, digests[i], items[i].path, '\0'));
  }
  return whole.hex();
}

void FileTree::copy_to(const Path& folder) const {
  make_folders(folder);
  // In the past, since a file server's clock may be behind this node's.
  const std::time_t date = std::time(nullptr) - 3600;
  parallel_for(items.size(), [&](size_t i) {
    if (!items[i].link.empty()) return;
    write_file(folder / items[i].path, MappedFile(root / items[i].path).bytes(),
               items[i].executable ? 0777 : 0666);
    fs::last_write_time(folder / items[i].path, date);
  });
  for (const Item& item : items) {
    if (item.link.empty()) continue;
    make_folders((folder / item.path).parent_path());
    fs::create_symlink(item.link, folder / item.path);
  }
}

std::vector<Path> extensions_in(const Path& checkout) {
  // Folders that git ignores are not entered, since they may hold whole data sets.
  const std::set<std::string> ignored = ignored_by_git(checkout);
  const FileTree tree = list_tree(checkout, [&](const std::string& path) {
    return !path.ends_with(".so") && (ignored.contains(path) || is_leftover(checkout, path));
  });
  std::vector<Path> found;
  for (const FileTree::Item& item : tree.items) {
    if (item.link.empty() && item.path.ends_with(".so")) found.push_back(checkout / item.path);
  }
  return found;
}

}  // namespace envctl::build
