#include "store/entry_writer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "elf/object.hpp"
#include "store/content_hash.hpp"
#include "store/index.hpp"

namespace envctl::store {
namespace {

constexpr size_t kLongestFirstLine = 1024;
constexpr int kMaxLinkHops = 40;
// Threads pay only for a tree with many files.
constexpr size_t kFilesPerThread = 2000;

Error unsafe(std::string_view fault) {
  return Error("{}", fault).hint("do not use this package; report it to its publisher");
}

Error past_limit(std::string_view excess) {
  return Error("it {}, which exceeds envctl's limit", excess)
      .hint("check that this is the package you meant");
}

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

// Learns a file's facts from its bytes as they pass.
class FileScanner {
 public:
  void see(std::string_view bytes) {
    hash_.update(bytes);
    size_ += bytes.size();
    head_ += bytes.substr(0, kLongestFirstLine - head_.size());
  }

  /// Makes the file read-only. An ELF file is called a library until `identify_elf` has seen it.
  Member finish(const Fd& fd, std::string path, bool executable, const Path& shown) const {
    Member member{
        .path = std::move(path), .executable = executable, .size = size_, .hash = hash_.value()};
    if (elf::has_magic(head_)) member.content = Member::Content::library;
    if (head_.starts_with("#!")) {
      member.content = Member::Content::script;
      member.detail = trim(split_once(head_, "\n").first);
    }
    struct stat status{};
    if (::fstat(fd.get(), &status) != 0) throw os_error("write", shown);
    // A file system with no modes refuses this, and there is nothing better to do.
    if ((status.st_mode & ALLPERMS) != mode_of(member)) ::fchmod(fd.get(), mode_of(member));
    member.modified = modified_time(status);
    return member;
  }

 private:
  ContentHash hash_;
  uint64_t size_ = 0;
  std::string head_;
};

void identify_elf(Member& member, const Path& file) {
  const MappedFile mapped(file);
  member.content = Member::Content::data;
  try {
    const elf::Object object(mapped.bytes());
    if (object.kind() == elf::Kind::library) {
      member.content = Member::Content::library;
      member.detail = object.soname();
    } else if (object.kind() == elf::Kind::program && !object.interpreter().empty()) {
      member.content = Member::Content::program;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is data here, and `check` reports it
  }
}

}  // namespace

std::string member_path(std::string_view name) {
  std::vector<std::string_view> parts = split(name, '/');
  if (name.starts_with('/') || contains(parts, "..") || name.find('\0') != std::string_view::npos) {
    throw unsafe(fmt::format("the path `{}` escapes the archive's directory", name.substr(0, 200)));
  }
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (parts.size() > kMaxDepth)
    throw past_limit(fmt::format("has more than {} levels of directories", kMaxDepth));
  if (name.size() > kMaxPathBytes) {
    throw past_limit(fmt::format("has a path of over {} bytes", kMaxPathBytes));
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

EntryWriter::EntryWriter(Path root) : root_(std::move(root)), root_fd_(open_folder(root_)) {}

void EntryWriter::limit_expansion(uint64_t archive_size) {
  if (archive_size == 0 || archive_size > kMaxEntryBytes) return;
  allowance_ = std::min(allowance_, kFreeExpansion + kMaxExpansion * archive_size);
}

void EntryWriter::check_room(uint64_t bytes) const {
  if (bytes > allowance_ || spent_ > allowance_ - bytes) {
    throw past_limit(fmt::format("expands to more than {}", human_bytes(allowance_)));
  }
}

void EntryWriter::spend(uint64_t bytes) {
  check_room(bytes);
  spent_ += bytes;
}

void EntryWriter::discard(Stream& content) {
  for (auto chunk = content.next(); !chunk.empty(); chunk = content.next()) spend(chunk.size());
}

void EntryWriter::note_parents(std::string_view path, bool on_disk) {
  const std::string parent(parent_of(path));
  if (parent.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    const auto known = parents_.find(parent);
    if (known != parents_.end() && (known->second || !on_disk)) return;
  }
  note_parents(parent, on_disk);
  if (on_disk && ::mkdirat(root_fd_.get(), parent.c_str(), 0755) != 0 && errno != EEXIST) {
    throw os_error("create the directory", root_ / parent);
  }
  const std::lock_guard lock(mutex_);
  parents_[parent] |= on_disk;
}

// Makes way for a member.
void EntryWriter::prepare(const std::string& path, bool on_disk) {
  if (path.empty()) throw malformed("a member has no name");
  note_parents(path, on_disk);
  const std::lock_guard lock(mutex_);
  if (++additions_ + parents_.size() > kMaxMembers) {
    throw past_limit(fmt::format("contains more than {}", counted(kMaxMembers, "file")));
  }
  if (members_.erase(path) != 0) ::unlinkat(root_fd_.get(), path.c_str(), 0);
}

void EntryWriter::record(Member member) {
  const std::lock_guard lock(mutex_);
  Member& slot = members_[member.path];
  slot = std::move(member);
}

void EntryWriter::add_file(std::string_view name, bool executable, Stream& content) {
  std::string path = member_path(name);
  check_room(content.size());
  if (!wants(path)) return discard(content);
  prepare(path, true);
  const Path shown = root_ / path;
  Fd fd(::openat(root_fd_.get(), path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 mode_of({.executable = executable})));
  if (!fd && (errno == EEXIST || errno == ENOTDIR)) {
    throw malformed(fmt::format("`{}` conflicts with another member", path));
  }
  if (!fd) throw os_error("create", shown);
  FileScanner scanner;
  for (auto chunk = content.next(); !chunk.empty(); chunk = content.next()) {
    spend(chunk.size());
    scanner.see(chunk);
    write_all(fd, chunk, shown);
  }
  record(scanner.finish(fd, std::move(path), executable, shown));
  fd.close(shown);
}

void EntryWriter::add_hard_link(std::string_view name, std::string_view original) {
  const std::string path = member_path(name);
  if (!wants(path)) return;
  std::optional<Member> member = file(original);
  if (!member)
    throw malformed(fmt::format("`{}` is a hard link to a file that is not in the archive", path));
  if (member->path == path) return;
  prepare(path, true);
  if (::linkat(root_fd_.get(), member->path.c_str(), root_fd_.get(), path.c_str(), 0) != 0) {
    fetch::FileStream content(root_ / member->path);
    return add_file(path, member->executable, content);
  }
  member->path = path;
  record(std::move(*member));
}

void EntryWriter::add_symlink(std::string_view name, std::string_view target) {
  std::string path = member_path(name);
  if (target.empty() || target.size() > kMaxPathBytes) {
    throw malformed(fmt::format("the link `{}` has no usable target", path));
  }
  prepare(path, false);
  record({.path = std::move(path), .type = Member::Type::symlink, .detail = std::string(target)});
}

void EntryWriter::add_folder(std::string_view name) {
  std::string path = member_path(name);
  if (path.empty()) return;
  prepare(path, false);
  record({.path = std::move(path), .type = Member::Type::folder});
}

std::optional<Member> EntryWriter::file(std::string_view name) {
  const std::string path = member_path(name);
  const std::lock_guard lock(mutex_);
  const auto found = members_.find(path);
  if (found == members_.end() || found->second.type != Member::Type::file) return std::nullopt;
  return found->second;
}

void EntryWriter::make_executable(std::string_view name) {
  std::optional<Member> member = file(name);
  if (!member) return;
  member->executable = true;
  ::fchmodat(root_fd_.get(), member->path.c_str(), mode_of(*member), 0);
  record(std::move(*member));
}

void EntryWriter::adopt() {
  root_fd_ = open_folder(root_);
  std::vector<std::string> files;
  adopt_folder("", files);
  const auto threads = std::min<size_t>(usable_cpus(), 1 + files.size() / kFilesPerThread);
  parallel_for(files.size(), [&](size_t index) { adopt_file(files[index]); }, threads);
}

void EntryWriter::adopt_folder(const std::string& folder, std::vector<std::string>& files) {
  ::chmod((root_ / folder).c_str(), 0755);
  const size_t files_before = files.size();
  add_folder(folder);
  for (const fs::directory_entry& found : std::vector(fs::directory_iterator(root_ / folder), {})) {
    const std::string path =
        member_path((folder.empty() ? "" : folder + "/") + found.path().filename().native());
    const fs::file_type type = found.symlink_status().type();
    if (type == fs::directory_file) {
      adopt_folder(path, files);
    } else if (type == fs::symlink_file) {
      add_symlink(path, fs::read_symlink(found.path()).native());
      remove_tree(found.path());
    } else if (!wants(path)) {
      remove_tree(found.path());
    } else if (type == fs::regular_file) {
      prepare(path, false);
      files.push_back(path);
    } else {
      throw unsafe(fmt::format("`{}` is a device, a pipe or a socket", path));
    }
  }
  if (!folder.empty() && files.size() == files_before) ::rmdir((root_ / folder).c_str());
}

void EntryWriter::adopt_file(const std::string& path) {
  const Path shown = root_ / path;
  const Fd fd(::openat(root_fd_.get(), path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw os_error("open", shown);
  spend(status.st_size);
  FileScanner scanner;
  std::array<char, fetch::kChunkBytes> buffer;
  for (uint64_t left = status.st_size; left > 0;) {
    const auto part = std::span(buffer).first(std::min<uint64_t>(left, buffer.size()));
    scanner.see({part.data(), read_full(fd, part, shown)});
    left -= part.size();
  }
  // Scratch purges go by age, and another program may have kept the archive's dates.
  ::futimens(fd.get(), nullptr);
  record(scanner.finish(fd, path, (status.st_mode & 0111) != 0, shown));
}

// Follows a link as the kernel would, through the tree's other links, which `a/b/..` may involve.
void EntryWriter::check_link(const Member& link) const {
  std::string place(parent_of(link.path));
  std::string ahead = link.detail;
  for (int hops = 0; !ahead.empty() && hops < kMaxLinkHops;) {
    const auto [part, rest] = split_once(ahead, "/");
    if (ahead.starts_with('/') || (part == ".." && place.empty())) {
      throw unsafe(fmt::format("the link `{}` escapes the archive's directory, to `{}`", link.path,
                               link.detail));
    }
    std::string next(rest.substr(std::min(rest.find_first_not_of('/'), rest.size())));
    if (part == "..") {
      place.resize(parent_of(place).size());
    } else if (part != ".") {
      const std::string path =
          place.empty() ? std::string(part) : fmt::format("{}/{}", place, part);
      const auto found = members_.find(path);
      if (found != members_.end() && found->second.type == Member::Type::symlink) {
        next = found->second.detail + "/" + next;
        ++hops;
      } else {
        place = path;
      }
    }
    ahead = std::move(next);
  }
}

std::vector<Member> EntryWriter::finish() {
  for (auto& [path, member] : members_) {
    if (member.type != Member::Type::folder && parents_.contains(path)) {
      throw unsafe(fmt::format("a path escapes through `{}`, which is not a directory", path));
    }
    if (member.type == Member::Type::symlink) check_link(member);
    if (member.content == Member::Content::library) identify_elf(member, root_ / path);
  }
  std::vector<Member> members;
  members.reserve(members_.size());
  for (auto& [path, member] : members_) {
    if (!parents_.contains(path)) members.push_back(std::move(member));
  }
  std::ranges::sort(members, {}, &Member::path);
  return members;
}

}  // namespace envctl::store
