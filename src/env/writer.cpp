// A warm create is little else than this: one `linkat` a file, between open folders, so that the
// kernel walks no path. Each folder has one worker, since the kernel lets in only one at a time.

#include "env/writer.hpp"

#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "env/write_receipt.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "launch/words.hpp"

namespace envctl::env {
namespace {

using launch::folder_of;
using Item = Tree::Nodes::value_type;

// On a network file system each call waits for a server, so more of them are kept in flight.
unsigned writer_threads(const Path& folder) {
  return std::min(usable_cpus() * (launch::is_remote(folder.native()) ? 4 : 1), 32U);
}

const char* last_part(const std::string& path) {
  return &path[path.rfind('/') + 1];
}

// A name in an open folder.
struct Spot {
  int folder;
  const char* name;
};

class Writer {
 public:
  Writer(Path folder, Path previous)
      : folder_(std::move(folder)), previous_(std::move(previous)), root_(open_folder(folder_)) {}

  const Fd& root() const { return root_; }
  uint64_t copied_bytes() const { return copied_bytes_; }

  void make_folder(const std::string& path) const {
    if (path.empty() || ::mkdirat(root_.get(), path.c_str(), 0777) == 0 || errno == EEXIST) return;
    throw os_error("create the directory", folder_ / path);
  }

  void fill_folder(const std::string& path, std::span<const Item* const> items) {
    const Fd folder(::openat(root_.get(), path.empty() ? "." : path.c_str(), kFolderFlags));
    if (!folder) throw os_error("open", folder_ / path);
    Fd source;
    std::pair<const store::Entry*, std::string_view> opened;
    for (const Item* item : items) {
      const auto& [target, node] = *item;
      const Spot to{folder.get(), last_part(target)};
      if (node.kind != Node::Kind::stored) {
        write_own(*item, to);
        continue;
      }
      if (const std::pair wanted(node.entry, folder_of(node.member->path)); wanted != opened) {
        source = Fd(::open(node.source().parent_path().c_str(), kFolderFlags));
        if (!source) throw lost(node);
        opened = wanted;
      }
      share(*item, {source.get(), last_part(node.member->path)}, to);
    }
  }

  void write_own(const Item& item, Spot to) const {
    const auto& [path, node] = item;
    if (node.kind == Node::Kind::launcher &&
        ::linkat(root_.get(), first_launcher_.c_str(), to.folder, to.name, 0) == 0) {
      return;
    }
    Fd file = create(item, to);
    write_all(file, node.kind == Node::Kind::launcher ? launcher_bytes() : node.bytes,
              folder_ / path);
    file.close(folder_ / path);
  }

 private:
  static constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

  static Error lost(const Node& node) {
    Error error = os_error("read", node.source());
    if (error.code() != ENOENT) return error;
    return std::move(error).hint("the store has lost a file; run the command again");
  }

  Fd create(const Item& item, Spot to) const {
    Fd file(::openat(to.folder, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     item.second.executable ? 0555 : 0444));
    if (!file) throw os_error("write", folder_ / item.first);
    return file;
  }

  static Fd open_source(const Node& node, Spot from) {
    Fd file(::openat(from.folder, from.name, O_RDONLY | O_CLOEXEC));
    if (!file) throw lost(node);
    return file;
  }

  // Any failure to link falls through to a copy: another file system, another user's file, or too
  // many links already. If the cause is a full disk, the copy reports it.
  void share(const Item& item, Spot from, Spot to) {
    if (reflinks_work_ && reflink(item, from, to)) return;
    if (::linkat(from.folder, from.name, to.folder, to.name, 0) == 0) return;
    if (!link_from_previous(item, to)) copy(item, from, to);
  }

  bool reflink(const Item& item, Spot from, Spot to) {
    constexpr unsigned long kClone = 0x40049409;  // FICLONE
    const Fd source = open_source(item.second, from);
    if (::ioctl(create(item, to).get(), kClone, source.get()) == 0) return true;
    reflinks_work_ = false;
    ::unlinkat(to.folder, to.name, 0);
    return false;
  }

  bool link_from_previous(const Item& item, Spot to) const {
    const auto& [path, node] = item;
    if (previous_.empty()) return false;
    const Path file = previous_ / path;
    struct stat facts{};
    return ::lstat(file.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) &&
           static_cast<uint64_t>(facts.st_size) == node.size() &&
           (facts.st_mode & S_IRWXU) == (node.executable ? 0500 : 0400) &&
           store::hash_file_content(file) == node.hash() &&
           ::linkat(AT_FDCWD, file.c_str(), to.folder, to.name, 0) == 0;
  }

  void copy(const Item& item, Spot from, Spot to) {
    const Path path = folder_ / item.first;
    const Fd source = open_source(item.second, from);
    Fd file = create(item, to);
    while (::sendfile(file.get(), source.get(), nullptr, 1 << 30) > 0) {
    }
    // For a file system that refuses `sendfile`; a real error happens again here.
    std::array<char, 1 << 16> buffer;
    while (const size_t size = read_full(source, buffer, item.second.source())) {
      write_all(file, {buffer.data(), size}, path);
    }
    file.close(path);
    copied_bytes_ += item.second.size();
  }

  Path folder_;
  Path previous_;
  Fd root_;
  std::string first_launcher_{launch::kRunLauncher};
  std::atomic<bool> reflinks_work_ = true;
  std::atomic<uint64_t> copied_bytes_ = 0;
};

size_t depth_of(std::string_view folder) {
  return folder.empty() ? 0 : 1 + std::ranges::count(folder, '/');
}

void make_tree_folders(const Writer& writer, const Strings& folders, unsigned threads) {
  std::vector<std::vector<const std::string*>> levels;
  for (const std::string& folder : folders) {
    levels.resize(std::max(levels.size(), depth_of(folder) + 1));
    levels[depth_of(folder)].push_back(&folder);
  }
  // Neighbours share a parent, whose lock workers would wait for, so each takes a run of them.
  for (const auto& level : levels)
    parallel_for_in_runs(
        level.size(), 32, [&](size_t i) { writer.make_folder(*level[i]); }, threads);
}

}  // namespace

Strings folders_of(const Tree& tree) {
  std::unordered_set<std::string_view> seen{""};
  std::string_view previous;
  for (const auto& [path, node] : tree.nodes()) {
    std::string_view folder = node.kind == Node::Kind::folder ? path : folder_of(path);
    if (std::exchange(previous, folder) == folder) continue;
    for (; seen.insert(folder).second; folder = folder_of(folder)) {
      const Node* file = tree.find(folder);
      if (file != nullptr && file->kind != Node::Kind::folder) throw clash(folder, *file, node);
    }
  }
  Strings folders(seen.begin(), seen.end());
  std::ranges::sort(folders);
  return folders;
}

Totals write_tree(const Tree& tree, const Strings& folders, const Path& folder,
                  const Path& previous, Reporter& reporter) {
  Totals totals;
  const auto kept = keep_matching(tree, folders, folder);
  const Item& first_launcher = *tree.nodes().find(launch::kRunLauncher);
  std::unordered_map<std::string_view, std::vector<const Item*>> by_folder;
  for (const Item& item : tree.nodes()) {
    if (item.second.kind == Node::Kind::folder) continue;
    if (&item != &first_launcher && !kept.contains(item.first))
      by_folder[folder_of(item.first)].push_back(&item);
    totals.files += 1;
    totals.bytes += item.second.size();
  }
  std::vector<std::pair<std::string, std::vector<const Item*>>> tasks;
  tasks.reserve(by_folder.size());
  for (auto& [path, items] : by_folder) tasks.emplace_back(path, std::move(items));
  std::ranges::sort(tasks, std::greater(), [](const auto& task) { return task.second.size(); });

  make_folders(folder);
  Writer writer(folder, previous);
  const unsigned threads = writer_threads(folder);
  Step step(reporter, "Linking", totals.files);
  make_tree_folders(writer, folders, threads);
  writer.write_own(first_launcher, {writer.root().get(), first_launcher.first.c_str()});
  parallel_for(
      tasks.size(),
      [&](size_t index) {
        writer.fill_folder(tasks[index].first, tasks[index].second);
        step.advance(tasks[index].second.size());
      },
      threads);
  totals.copied_bytes = writer.copied_bytes();
  return totals;
}

}  // namespace envctl::env
