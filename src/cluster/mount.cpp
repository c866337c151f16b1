#include "cluster/mount.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/relay.hpp"
#include "cluster/pack.hpp"
#include "cluster/stage.hpp"
#include "env/receipt.hpp"
#include "launch/node.hpp"

namespace envctl::cluster {
namespace {

// Empty if there is none on the node's own disk, where flock can be relied on.
Path images_folder() {
  std::string scratch = launch::scratch_folder(launch::Environment(environ));
  if (launch::is_remote(scratch)) scratch = launch::scratch_folder({});
  return scratch.empty() ? Path() : Path(scratch) / "images";
}

// It is held until the descriptor is closed, and is empty if it cannot be had.
Fd lock_folder(const Path& folder, int how) {
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return lock && ::flock(lock.get(), how) == 0 ? std::move(lock) : Fd();
}

// RHEL has only the older one, which speaks the same protocol.
Path find_fusermount() {
  for (const char* path :
       {"/usr/bin/fusermount3", "/bin/fusermount3", "/usr/bin/fusermount", "/bin/fusermount"}) {
    if (is_file(path)) return path;
  }
  return find_program("fusermount3").value_or(Path());
}

// A stale mount fails this too, with ENOTCONN.
bool is_live(const Path& mount) {
  return static_cast<bool>(Fd(::open((mount / "format").c_str(), O_RDONLY | O_CLOEXEC)));
}

// One that a process still uses stays, unless its daemon has gone.
void unmount(const Path& mount) {
  if (::rmdir(mount.c_str()) == 0 || errno == ENOENT) return;
  const bool is_stale = !is_live(mount);
  if (::umount2(mount.c_str(), is_stale ? MNT_DETACH : 0) != 0 && errno == EPERM &&
      !find_fusermount().empty())
    run({.argv = {find_fusermount().native(), is_stale ? "-uz" : "-u", mount.native()}});
  ::rmdir(mount.c_str());
}

// A killed job may have had another TMPDIR.
void unmount_stale_ones() {
  const std::string table = read_if_readable("/proc/self/mounts");
  for (const std::string_view line : split_lines(table)) {
    const auto words = split_words(line);
    if (words.size() < 4 || words[0] != "envctl" ||
        !contains(words[3], fmt::format("user_id={},", ::getuid())))
      continue;
    if (const Path mount{std::string(words[1])}; !is_live(mount) && errno == ENOTCONN)
      unmount(mount);
  }
}

// The caller holds the lock of `images`.
void remove_unused(const Path& images) {
  for (const std::string& name : list_folder(images)) {
    if (!lock_folder(images / name, LOCK_EX | LOCK_NB)) continue;
    unmount(images / name / "env");
    try_remove(images / name / "kit");
    ::rmdir((images / name).c_str());
  }
}

void tidy(const Path& images) {
  const Fd lock = lock_folder(images, LOCK_EX);
  remove_unused(images);
}

bool is_held_or_gone(const Path& place) {
  const Fd lock = lock_folder(place.parent_path(), LOCK_EX);
  remove_unused(place.parent_path());
  return !lock_folder(place, LOCK_EX | LOCK_NB);
}

// Unmounts after a rank that was killed, or whose children outlived it.
void start_keeper(const Path& place) {
  if (::fork() != 0) return;
  ::setsid();
  const int nowhere = ::open("/dev/null", O_RDWR);
  for (int fd = 0; fd < 1024; ++fd) fd < 3 ? ::dup2(nowhere, fd) : fd != nowhere ? ::close(fd) : 0;
  ::chdir("/");
  try {
    while (is_folder(place)) {
      ::sleep(1);
      tidy(place.parent_path());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
  }
  ::_exit(0);
}

// Returns why it cannot; else nothing. The daemon inherits the blocked signals, and so goes on
// serving a job that saves its work at SIGTERM.
std::string mount_at(const Image& image, const Path& place) {
  unmount_stale_ones();
  unmount(place / "env");
  const Path program = image.tool("squashfuse_ll", place);
  if (program.empty()) return "the image carries no `squashfuse_ll`, and none is on PATH";
  make_folders(place / "env");
  // libfuse looks for its helper on PATH.
  if (const Path helper = find_fusermount(); !helper.empty())
    fs::create_symlink(helper, place / "kit/fusermount3");
  sigset_t ending, usual;
  ::sigemptyset(&ending);
  for (const int each : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2}) ::sigaddset(&ending, each);
  ::pthread_sigmask(SIG_BLOCK, &ending, &usual);
  const Outcome outcome =
      run({.argv = {program.native(), image.path().native(), (place / "env").native(), "-o",
                    "ro,fsname=envctl"},
           .variables = Variables{{"PATH", (place / "kit").native() + ":/usr/bin:/bin"}},
           .folder = "/"});
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (outcome.ok() && is_live(place / "env")) return "";
  return fmt::format("it cannot be mounted ({})", split_once(trim(outcome.err), "\n").first);
}

// Sets `use` to the shared lock, or returns why there is no mount.
std::string join_mount(const Image& image, const Path& place, Fd& use) {
  if (::access("/dev/fuse", R_OK | W_OK) != 0) return "you may not use FUSE on this node";
  if (!place.is_absolute()) return "there is no private directory to mount it in";
  make_folders(place.parent_path());
  const Fd lock = lock_folder(place.parent_path(), LOCK_EX);
  remove_unused(place.parent_path());
  make_folders(place);
  const bool is_new = !is_live(place / "env");
  if (std::string obstacle = is_new ? mount_at(image, place) : ""; !obstacle.empty()) {
    remove_unused(place.parent_path());
    return obstacle;
  }
  use = lock_folder(place, LOCK_SH);
  if (is_new) start_keeper(place);
  return "";
}

void unpack_image(const Image& image, const Path& prefix) {
  const Path program = image.tool("unsquashfs", prefix.parent_path());
  if (program.empty()) {
    throw Error("`{}` can be neither mounted nor unpacked on this node", image.path())
        .hint("put `unsquashfs` on PATH, or pack it again where conda-forge can be reached");
  }
  const Outcome outcome =
      run({.argv = {program.native(), "-quiet", "-no-progress", "-no-xattrs", "-processors",
                    std::to_string(usable_cpus()), "-dest", prefix.native(), image.path().native()},
           .variables = Variables()});
  if (!outcome.ok()) {
    throw Error("cannot unpack `{}`{}", image.path(), quote_tail(outcome.err, 3))
        .hint("set TMPDIR to a directory with more free space, or copy the image again");
  }
  env::reset_receipt_times(prefix / kPackedGeneration);
}

}  // namespace

Path enter_image(const Image& image, Reporter& reporter) {
  const Path images = images_folder();
  std::string job;
  for (const char* name : {"SLURM_JOB_ID", "SLURM_STEP_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"})
    job += variable(name) ? *variable(name) + "." : "";
  const Path place = images / (image.digest() + (job.empty() ? "" : "-" + launch::digest(job)));
  Fd use;
  if (const std::string obstacle = join_mount(image, place, use); !obstacle.empty()) {
    return stage_once(image.digest(), default_stage_parent(), [&](const Path& prefix) {
      reporter.note(fmt::format("Unpacking the image on this node, because {}", obstacle));
      unpack_image(image, prefix);
    });
  }
  Relay().continue_in_child([&] {
    use = Fd();
    // What read ahead for the command may take a moment to end.
    for (int tries = 0; tries < 25 && !is_held_or_gone(place); ++tries) ::usleep(20'000);
  });
  // What the command leaves running keeps the mount too. Shells take the low numbers.
  ::fcntl(use.get(), F_DUPFD, 100);
  return place / "env";
}

}  // namespace envctl::cluster
