#include "env/patches.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/diff.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/parallel.hpp"
#include "env/install_plan.hpp"
#include "env/receipt.hpp"
#include "spec/wheel.hpp"

namespace envctl::env {
namespace {

constexpr const char* kOpenFile = "envctl/open";
constexpr const char* kSavedFile = "envctl/saved";
constexpr uint64_t kLargestSource = 16 << 20;

std::vector<Listing::File> sources_of(const Path& generation, const std::string& key) {
  std::vector<Listing::File> files = read_listing(generation).files;
  std::erase_if(files, [&](const Listing::File& each) {
    return each.owner != key || is_cached_bytecode(each.path) ||
           !contains(each.path, "/site-packages/");
  });
  return files;
}

bool is_of_an_editor(const std::string& name) {
  return glob_match_any(Strings{".*.sw?", ".#*", "._*", ".nfs*", ".DS_Store", ".git", ".idea",
                                ".vscode", ".ipynb_checkpoints", ".*_cache", "#*#", "*~", "*.orig",
                                "*.rej", "*.bak", "__pycache__", "*.pyc"},
                        name);
}

void add_new_files(const Path& generation, const std::string& folder, const Listing& listing,
                   Strings& paths) {
  for (const std::string& name : list_folder(generation / folder)) {
    const std::string path = joined(folder, name);
    if (is_of_an_editor(name) || std::ranges::binary_search(listing.folders, path)) continue;
    if (fs::is_directory(fs::symlink_status(generation / path))) {
      add_new_files(generation, path, listing, paths);
    } else if (!std::ranges::binary_search(listing.files, path, {}, &Listing::File::path)) {
      paths.push_back(path);
    }
  }
}

void apply(InstallPlan& plan, const FileDiff& diff, const Record* owner) {
  const std::string path = joined(plan.site(), diff.path);
  const Node* old = plan.tree.find(path);
  if (diff.creates ? old != nullptr : old == nullptr || old->owner != owner)
    throw Error("it {} `{}`", diff.creates ? "now has its own" : "has no", diff.path);
  Node node = diff.creates ? Node::written(owner, "") : plan.tree.take(path);
  node.rewrite(diff.applied_to(node.read()));
  if (!diff.deletes) plan.tree.add(path, std::move(node));
  for (const auto& [cached, each] :
       plan.tree.copy_below(joined(launch::folder_of(path), "__pycache__"))) {
    if (is_cached_bytecode(cached) && source_of_bytecode(cached) == path) plan.tree.take(cached);
  }
}

void restate_record(InstallPlan& plan, const std::vector<FileDiff>& diffs, const Record* owner) {
  for (const auto& [path, node] : plan.tree.below(plan.site())) {
    if (node.owner != owner || !glob_match(plan.site() + "/*.dist-info/RECORD", path)) continue;
    std::vector<RecordRow> rows = parse_wheel_record(node.read());
    std::erase_if(rows,
                  [&](const RecordRow& row) { return contains(diffs, row.path, &FileDiff::path); });
    for (const FileDiff& diff : diffs) {
      if (!diff.deletes) rows.push_back({diff.path});
    }
    return plan.tree.replace(path, Node::written(owner, format_wheel_record(rows)));
  }
}

}  // namespace

void apply_patch(InstallPlan& plan, const Package& package) {
  if (package.patch.empty()) return;
  try {
    const std::vector<FileDiff> diffs = parse_diff(package.patch);
    for (const FileDiff& diff : diffs) apply(plan, diff, package.record);
    restate_record(plan, diffs, package.record);
  } catch (const Error& error) {
    throw Error("the patch does not apply to {}, so nothing was changed: {}",
                package.record->label(), error.what())
        .hint(
            "pin the release that it was made for, correct the patch, or use `patch --drop {}`, "
            "with `--env NAME` if this is a named environment",
            package.record->name);
  }
}

Strings open_packages(const Path& generation) {
  return launch::fields(read_if_readable(generation / kOpenFile), "\n");
}

void open_package(const Path& generation, const std::string& site, const std::string& key) {
  const std::vector<Listing::File> files = sources_of(generation, key);
  if (files.empty()) throw Error("`{}` has no files in `{}`", key, site);
  if (!contains(open_packages(generation), key))
    replace_file(generation / kOpenFile, read_if_readable(generation / kOpenFile) + key + "\n");
  parallel_for_in_runs(files.size(), 64, [&](size_t index) {
    const Path file = generation / files[index].path, copy = file.native() + ".envctl~";
    struct stat facts{};
    if (files[index].size > kLargestSource || ::lstat(file.c_str(), &facts) != 0 ||
        (facts.st_nlink == 1 && (facts.st_mode & S_IWUSR) != 0))
      return;
    const std::string bytes = read_file(file);
    if (bytes.starts_with("\177ELF")) return;
    write_file(copy, bytes, files[index].executable ? 0777 : 0666);
    rename_path(copy, file);
  });
}

void seal_package(const Path& generation, const std::string& key) {
  for (const Listing::File& file : sources_of(generation, key))
    ::chmod((generation / file.path).c_str(), file.executable ? 0555 : 0444);
}

Strings edits_to(const Path& generation, const std::string& key) {
  Listing listing = read_listing(generation);
  std::ranges::sort(listing.files, {}, &Listing::File::path);
  const Strings edited = edited_files(generation, true);
  Strings paths;
  std::set<std::string> folders;
  for (const Listing::File& file : sources_of(generation, key)) {
    if (std::ranges::binary_search(edited, file.path) || !is_file(generation / file.path))
      paths.push_back(file.path);
    for (std::string_view folder = launch::folder_of(file.path); contains(folder, "/site-packages");
         folder = launch::folder_of(folder))
      folders.emplace(folder);
  }
  // What is new at the top goes with the package that was opened first.
  if (open_packages(generation).front() != key) folders.erase(folders.begin());
  for (const std::string& folder : folders) add_new_files(generation, folder, listing, paths);
  return paths;
}

std::string state_of(const Path& generation, const Strings& paths) {
  std::string state;
  for (const std::string& path : paths)
    state += fmt::format("/{} {}\n", path, sha256(read_if_readable(generation / path)));
  return state;
}

void note_saved(const Path& generation, const std::string& state) {
  replace_file(generation / kSavedFile, read_if_readable(generation / kSavedFile) + state);
}

Strings without_saved(const Path& generation, Strings paths) {
  const std::string saved = "\n" + read_if_readable(generation / kSavedFile);
  std::erase_if(paths, [&](const std::string& path) {
    return contains(saved, "\n/" + path) && contains(saved, "\n" + state_of(generation, {path}));
  });
  return paths;
}

}  // namespace envctl::env
