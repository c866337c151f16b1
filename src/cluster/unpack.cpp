#include "cluster/unpack.hpp"

#include <sys/statvfs.h>

#include "base/variables.hpp"
#include "cluster/draft.hpp"
#include "cluster/pack.hpp"
#include "env/receipt.hpp"
#include "host/probe.hpp"
#include "launch/names.hpp"

namespace envctl::cluster {
namespace {

void require_vacant(const Path& folder) {
  if (fs::exists(fs::symlink_status(folder)) &&
      (!is_folder(folder) || !std::ranges::all_of(list_folder(folder), is_draft_name))) {
    throw Error("`{}` exists, and is not an empty directory", folder)
        .hint("name a new directory, or remove that one");
  }
}

// An existing folder may be a mount point, or someone's working folder, so it is not replaced.
void move_contents(const Path& from, const Path& to) {
  Strings names = list_folder(from);
  std::ranges::stable_partition(
      names, [](const std::string& name) { return name != launch::kCurrentFile; });
  for (const std::string& name : names) rename_path(from / name, to / name);
}

}  // namespace

void require_runnable(const Index& index) {
  if (!index.jit_lock.empty()) {
    throw Error("the file holds JIT caches, not an environment")
        .hint("give it to `envctl jit-cache load`, or to `envctl stage PACK --jit-cache`");
  }
  if (index.arch != kHostArch) {
    throw Error("the pack is for {}, and this node is {}", index.arch, kHostArch)
        .hint("use it on an {} node, or pack an environment that was made on a node like this one",
              index.arch);
  }
  const std::optional<Version> least = Version::try_parse(index.least_driver);
  if (!least || variable(std::string(launch::kIgnoreDriverVariable).c_str())) return;
  const std::optional<Version> driver = host::probe_gpus().driver;
  if (!driver || *driver >= *least || glob_match_any(index.compat_branches, driver->leading(1)))
    return;
  throw Error("this node has NVIDIA driver {}, and the pack needs {} or newer", driver->str(),
              least->str())
      .hint("pack an environment made with `--driver {}`, or set {}=1 for work that needs no GPU",
            driver->str(), launch::kIgnoreDriverVariable);
}

void require_room(const Index& index, const Path& folder, uint64_t extra) {
  struct statvfs disk{};
  // Some FUSE file systems report nothing, and Btrfs no inodes.
  if (::statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0 || disk.f_frsize == 0) return;
  // Larger blocks, as on GPFS and ZFS, are shared between small files.
  const uint64_t block = std::min<uint64_t>(disk.f_frsize, 4096);
  uint64_t bytes = extra;
  uint64_t inodes = 0;
  for (const Member& member : index.members) {
    bytes += (member.size + block - 1) / block * block;
    if (member.kind != Member::Kind::link) ++inodes;
  }
  const auto refuse = [&](const std::string& needed, const std::string& left) {
    throw Error("the pack needs space for {} in `{}`, but there is space for only {}", needed,
                folder, left)
        .hint("free some space there, or choose another directory");
  };
  const uint64_t free = disk.f_bavail * disk.f_frsize;
  if (bytes > free) refuse(human_bytes(bytes), human_bytes(free));
  if (disk.f_files != 0 && inodes > disk.f_favail)
    refuse(counted(inodes, "file"), counted(disk.f_favail, "file"));
}

void unpack(const Pack& pack, const Path& folder, Reporter& reporter) {
  require_vacant(folder);
  require_runnable(pack.index());
  require_programs_allowed(folder, "choose a directory on another file system");
  const bool exists = is_folder(folder);
  const Path home = exists ? folder : existing_folder_of(folder);
  require_room(pack.index(), home);

  const Draft draft(home);
  const Path prefix = draft.path() / "prefix";
  make_folders(prefix);
  pack.extract(prefix, reporter);
  if (!is_file(prefix / kPackedGeneration / std::string(launch::kRunLauncher)))
    throw damaged_pack(pack.path(), "it contains no environment");
  env::reset_receipt_times(prefix / kPackedGeneration);
  if (exists) return move_contents(prefix, folder);
  make_folders(absolute_path(folder).parent_path());
  rename_path(prefix, folder);
}

}  // namespace envctl::cluster
