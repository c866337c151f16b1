#include "check/walk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>

#include "base/files.hpp"
#include "base/parallel.hpp"

namespace envctl::check {
namespace {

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

}  // namespace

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

}  // namespace envctl::check
