#include "cluster/image.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <future>

#include "base/files.hpp"
#include "base/lock.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "cluster/draft.hpp"
#include "cluster/reader.hpp"
#include "cluster/unpack.hpp"
#include "elf/object.hpp"
#include "launch/names.hpp"
#include "launch/node.hpp"
#include "store/entry.hpp"

namespace envctl::cluster {
namespace {

constexpr uint32_t kImageFormat = 1;
constexpr uint64_t kImagePiece = 4 << 20;

// SquashFS's own, as far as it matters here.
struct Superblock {
  std::array<char, 4> magic;
  std::array<char, 36> settings;
  uint64_t bytes_used;
  std::array<uint64_t, 2> other_tables;
  uint64_t first_table;

  uint64_t padded_size() const { return (bytes_used + 4095) / 4096 * 4096; }
};

// Every later format keeps the fields up to `format`.
struct ImageHead {
  std::array<char, 12> name{'e', 'n', 'v', 'c', 't', 'l', ' ', 'i', 'm', 'a', 'g', 'e'};
  uint32_t format = kImageFormat;
  uint64_t kit_size = 0;
  /// Of the file system: of all of it, and of its superblock and tables.
  uint64_t whole_hash = 0;
  uint64_t tables_hash = 0;
  /// As `pack` left the file. A write changes the first, and a copy the second.
  int64_t modified = 0;
  uint64_t inode = 0;
};

template <typename Value>
Value value_at(const Fd& file, uint64_t offset, const Path& path) {
  std::array<char, sizeof(Value)> bytes{};
  read_at(file, offset, bytes, path);
  return std::bit_cast<Value>(bytes);
}

uint64_t hash_of_range(const Fd& file, uint64_t start, uint64_t end, const Path& path) {
  std::vector<uint64_t> hashes((end - start + kImagePiece - 1) / kImagePiece);
  parallel_for(hashes.size(), [&](size_t piece) {
    const uint64_t offset = start + piece * kImagePiece;
    std::string bytes(std::min(kImagePiece, end - offset), '\0');
    read_at(file, offset, bytes, path);
    hashes[piece] = store::hash_content(bytes);
  });
  return store::hash_content(fmt::to_string(fmt::join(hashes, " ")));
}

uint64_t hash_of_tables(const Fd& file, const Superblock& super, const Path& path) {
  return hash_of_range(file, 0, 96, path) ^
         hash_of_range(file, super.first_table, super.bytes_used, path);
}

void write_stream(const TarLayout& layout, const SliceReader& read, const Fd& pipe, Step& step) {
  sigset_t broken_pipe;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  std::string piece;
  for (uint64_t start = 0; start < layout.size(); start += kImagePiece) {
    piece.resize(std::min(kImagePiece, layout.size() - start));
    layout.walk(
        start, piece,
        [](std::span<char> to, std::string_view text) { text.copy(to.data(), to.size()); }, read);
    write_all(pipe, piece, "mksquashfs");
    step.advance(piece.size());
  }
}

// From a tar stream, mksquashfs stores the files in their order, and needs no copy of the tree.
void make_file_system(const Index& index, const SliceReader& read, const std::string& program,
                      const Path& file, Reporter& reporter) {
  const TarLayout layout(index.members);
  Step step(reporter, "Packing", layout.size(), Reporter::Unit::bytes);
  std::pair ends = make_pipe();
  auto writing = std::async(std::launch::async,
                            [&] { write_stream(layout, read, Fd(ends.second.release()), step); });
  Variables variables = current_variables();
  for (const char* name : {"SOURCE_DATE_EPOCH", "LD_LIBRARY_PATH"}) variables.erase(name);
  Strings argv{program, "-", file.native(), "-processors", std::to_string(usable_cpus())};
  for (const std::string_view word : split_words(
           "-tar -comp zstd -Xcompression-level 3 -b 128K -mem 256M -mkfs-time 0 -root-time 0 "
           "-root-mode 755 -all-root -no-xattrs -no-duplicates -noappend -quiet -no-progress"))
    argv.emplace_back(word);
  const Outcome outcome =
      run({.argv = argv, .variables = variables, .input_fd = Fd(ends.first.release()).get()});
  try {
    writing.get();
  } catch (const Error& error) {
    if (error.code() != EPIPE || outcome.ok()) throw;
  }
  if (outcome.ok()) return;
  throw full_disk_in(outcome.err, "cannot write the image: the disk is full")
      .value_or(Error("`mksquashfs` failed{}", quote_tail(outcome.err))
                    .hint("an image needs squashfs-tools 4.6 or newer, with zstd"));
}

// The programs find their libraries in `../lib`.
void add_with_libraries(const Path& tools, const std::string& path, std::set<std::string>& files) {
  if (!is_file(tools / path) || !files.insert(path).second) return;
  const MappedFile file(tools / path);
  const elf::Object object(file.bytes());
  for (const std::string_view name : object.needed())
    add_with_libraries(tools, fmt::format("lib/{}", name), files);
}

std::string make_kit(Index index, const Path& tools, const Path& file) {
  std::set<std::string> paths;
  if (!tools.empty()) {
    paths = {"lib", std::string(launch::kProgramsFolder), "licenses"};
    for (const char* name : {"squashfuse_ll", "unsquashfs"})
      add_with_libraries(tools, fmt::format("{}/{}", launch::kProgramsFolder, name), paths);
    for (const auto& each : fs::recursive_directory_iterator(tools / "licenses"))
      paths.insert(each.path().lexically_relative(tools).native());
  }
  index.members.clear();
  for (const std::string& path : paths) {
    index.members.push_back(is_folder(tools / path)
                                ? Member{Member::Kind::folder, path}
                                : Member{Member::Kind::program, path, fs::file_size(tools / path)});
  }
  Reporter quiet;
  const auto read = [&](const TarLayout::Slice& slice) {
    const Path path = tools / index.members[slice.member].path;
    read_at(open_file(path), slice.offset, slice.bytes, path);
  };
  write_pack(index, read, file, quiet);
  return read_file(file);
}

// By one rank of a node, and by no later job if `marks` can be written.
void check_once(const std::string& name, const std::function<Path()>& marks,
                const std::function<void()>& check) {
  const Path scratch = launch::scratch_folder(launch::Environment(environ));
  std::optional<FileLock> lock;
  if (!scratch.empty()) lock = FileLock::acquire(scratch / (name + ".lock"));
  Path folder = scratch;
  try {
    folder = marks();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a node's home may be read-only or full
  }
  if (is_file(folder / name) || is_file(scratch / name)) return;
  check();
  for (const Path& each : {folder, scratch}) {
    if (!each.empty()) Fd(::creat((each / name).c_str(), 0600));
  }
}

Error damaged_image(const Path& path, std::string_view how) {
  return Error("the image `{}` is {}", path, how)
      .hint("copy it again, or create it again with `envctl pack`");
}

}  // namespace

uint64_t write_image(Index index, const SliceReader& read, const Path& tools, const Path& file,
                     Reporter& reporter) {
  const Draft draft(existing_folder_of(file));
  const Path image = draft.path() / "image";
  const Path program =
      tools.empty() ? "mksquashfs" : tools / std::string(launch::kProgramsFolder) / "mksquashfs";
  make_file_system(index, read, program.native(), image, reporter);
  const std::string kit = make_kit(std::move(index), tools, draft.path() / "kit");
  Fd out = open_file(image, O_RDWR);
  const auto super = value_at<Superblock>(out, 0, file);
  struct stat facts{};
  ::fstat(out.get(), &facts);
  const ImageHead head{.kit_size = kit.size(),
                       .whole_hash = hash_of_range(out, 0, super.bytes_used, file),
                       .tables_hash = hash_of_tables(out, super, file),
                       .modified = std::time(nullptr) - 2,
                       .inode = facts.st_ino};
  write_at(out, super.padded_size(), {reinterpret_cast<const char*>(&head), sizeof head}, file);
  write_at(out, super.padded_size() + sizeof head, kit, file);
  if (::fsync(out.get()) != 0 && errno != EINVAL) throw os_error("write", file);
  out.close(file);
  fs::last_write_time(image, head.modified);
  make_folders(absolute_path(file).parent_path());
  rename_path(image, file);
  return super.padded_size() + sizeof head + kit.size();
}

Image::Image(const Path& path, const std::function<Path()>& marks, Reporter& reporter)
    : path_(absolute_path(path)), file_(open_file(path, O_RDONLY | O_NONBLOCK)) {
  struct stat facts{};
  ::fstat(file_.get(), &facts);
  const uint64_t size = S_ISREG(facts.st_mode) ? facts.st_size : 0;
  const auto super =
      size < sizeof(Superblock) ? Superblock() : value_at<Superblock>(file_, 0, path);
  if (std::string_view(super.magic.data(), 4) != "hsqs") {
    throw Error("`{}` is not an image", path)
        .hint("make one with `envctl pack env.sqsh`; a `.tar.zst` is for `envctl stage`");
  }
  const std::string truncated = "truncated after " + human_bytes(size);
  kit_offset_ = super.padded_size() + sizeof(ImageHead);
  if (super.bytes_used > size || kit_offset_ > size)
    throw damaged_image(path, truncated + (super.padded_size() == size ? ", or not envctl's" : ""));
  const auto head = value_at<ImageHead>(file_, super.padded_size(), path);
  if (head.name != ImageHead().name || super.first_table > super.bytes_used)
    throw damaged_image(path, "damaged");
  if (head.format > kImageFormat) {
    throw Error("the image `{}` has format {}, and this envctl reads up to {}", path, head.format,
                kImageFormat)
        .hint("use a newer envctl");
  }
  kit_size_ = head.kit_size;
  digest_ = fmt::format("{:016x}", head.whole_hash);
  if (kit_size_ > size - kit_offset_) throw damaged_image(path, truncated);
  if (hash_of_tables(file_, super, path) != head.tables_hash) throw damaged_image(path, "damaged");
  if (facts.st_mtime == head.modified && facts.st_ino == head.inode) return;
  check_once(fmt::format("image-{}-{}-{}.{}", digest_, facts.st_ino, facts.st_mtime,
                         facts.st_mtim.tv_nsec),
             marks, [&] {
               const Step step(reporter, "Checking this copy of the image", 0);
               if (hash_of_range(file_, 0, super.bytes_used, path) != head.whole_hash)
                 throw damaged_image(path, "damaged");
             });
}

bool is_own_image(const Path& path) {
  const Fd file = open_file(path);
  const uint64_t size = file_size(file, path);
  const uint64_t end =
      size < sizeof(Superblock) ? size : value_at<Superblock>(file, 0, path).padded_size();
  return end < size && size - end >= sizeof(ImageHead) &&
         value_at<ImageHead>(file, end, path).name == ImageHead().name;
}

Path Image::tool(const std::string& name, const Path& folder) const {
  const Path kit = folder / "kit";
  remove_tree(kit);
  std::string bytes(kit_size_, '\0');
  read_at(file_, kit_offset_, bytes, path_);
  write_file(kit / "pack", bytes);
  Index needs;
  try {
    Reporter quiet;
    const Pack pack(kit / "pack");
    pack.extract(kit, quiet);
    needs = pack.index();
  } catch (const Error& error) {
    if (error.code() != 0) throw;
    throw damaged_image(path_, "damaged");
  }
  require_runnable(needs);
  const Path own = kit / std::string(launch::kProgramsFolder) / name;
  return is_file(own) ? own : find_program(name).value_or(Path());
}

}  // namespace envctl::cluster
