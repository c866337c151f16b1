#include "cluster/stage.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/variables.hpp"
#include "cluster/draft.hpp"
#include "cluster/pack.hpp"
#include "cluster/unpack.hpp"
#include "env/receipt.hpp"
#include "launch/names.hpp"

namespace envctl::cluster {
namespace {

Path private_folder(const Path& parent) {
  return parent / fmt::format("envctl-{}", ::geteuid());
}

// The name is easy to guess, and what is in the folder gets run.
void require_ours(const Path& folder) {
  struct stat facts{};
  if (::lstat(folder.c_str(), &facts) != 0) return;
  if (S_ISDIR(facts.st_mode) && facts.st_uid == ::geteuid() && (facts.st_mode & 077) == 0) return;
  throw Error("`{}` is not a directory that only you can use", folder)
      .hint("remove it, or choose another place with `--into DIR`");
}

FileLock lock_prefix(const Path& prefix) {
  return FileLock::acquire(prefix.native() + ".lock");
}

// Cleaners of /tmp take single files.
bool is_staged(const Path& prefix) {
  const Path generation = prefix / kPackedGeneration;
  const auto has_launcher = [&](const std::string& name) {
    const Path program = generation / "bin" / name;
    return is_file(prefix / "bin" / name) || !is_file(program) ||
           ::access(program.c_str(), X_OK) != 0;
  };
  return is_file(prefix / std::string(launch::kCurrentFile)) && env::is_complete(generation) &&
         std::ranges::all_of(list_folder(generation / "bin"), has_launcher);
}

void claim_private_folder(const Path& parent) {
  make_folders(parent);
  if (::mkdir(private_folder(parent).c_str(), 0700) != 0 && errno != EEXIST)
    throw os_error("make the directory", private_folder(parent));
  require_ours(private_folder(parent));
}

void unpack_once(const Path& prefix, const PrefixWriter& unpack_into) {
  make_folders(prefix.parent_path());
  const FileLock lock = lock_prefix(prefix);
  if (is_staged(prefix)) return;
  const Draft draft(prefix.parent_path());
  unpack_into(draft.path() / "new");
  // Jobs may still be running from an incomplete copy; they find the same files again at once.
  if (is_folder(prefix)) rename_path(prefix, draft.path() / "old");
  rename_path(draft.path() / "new", prefix);
}

}  // namespace

Path default_stage_parent() {
  return absolute_path(variable("SLURM_TMPDIR").value_or(variable("TMPDIR").value_or("/tmp")));
}

Path staged_prefix(const Index& index, const Path& parent) {
  return private_folder(parent) / "staged" / index.digest();
}

bool check_node(const Index& index, const Path& parent, uint64_t extra) {
  require_ours(private_folder(parent));
  require_runnable(index);
  require_programs_allowed(parent, "choose a directory on another file system with `--into DIR`");
  const Path prefix = staged_prefix(index, parent);
  if (is_staged(prefix)) return true;
  // Whoever is unpacking it has taken the room that this job would find lacking, so wait for them.
  std::optional<FileLock> lock;
  if (is_folder(prefix.parent_path())) lock = lock_prefix(prefix);
  if (is_staged(prefix)) return true;
  require_room(index, existing_folder_of(prefix), extra);
  return false;
}

Path stage_here(const Pack& pack, const Path& parent, Reporter& reporter) {
  Path prefix = staged_prefix(pack.index(), parent);
  if (check_node(pack.index(), parent, 0)) return prefix;
  return stage_once(pack.index().digest(), parent, [&](const Path& folder) {
    unpack(pack, folder, reporter);
    reporter.note(fmt::format("Unpacked into {}", prefix));
  });
}

Path stage_once(const std::string& digest, const Path& parent, const PrefixWriter& unpack_into) {
  Path prefix = private_folder(parent) / "staged" / digest;
  require_ours(private_folder(parent));
  if (is_staged(prefix)) return prefix;
  require_programs_allowed(parent, "set TMPDIR to a directory on another file system");
  const Path existing = existing_folder_of(prefix);
  try {
    claim_private_folder(parent);
    unpack_once(prefix, unpack_into);
  } catch (const std::exception&) {
    Path made = prefix.parent_path();
    while (made != existing && ::rmdir(made.c_str()) == 0) made = made.parent_path();
    throw;
  }
  return prefix;
}

}  // namespace envctl::cluster
