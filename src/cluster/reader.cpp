#include "cluster/reader.hpp"

#include <sys/stat.h>
#include <unistd.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <memory>

#include "cluster/parallel_frames.hpp"
#include "cluster/tar.hpp"
#include "launch/words.hpp"
#include "store/entry.hpp"

namespace envctl::cluster {
namespace {

constexpr uint64_t kUnpackingMemory = 224 << 20;

// What one thread needs.
struct Unpacker {
  explicit Unpacker(uint64_t frame_size) : plain(frame_size) {
    if (!context) throw std::bad_alloc();
    // The index's checksum has covered the frame, at a third of the cost.
    ZSTD_DCtx_setParameter(context.get(), ZSTD_d_forceIgnoreChecksum, 1);
    packed.reserve(ZSTD_compressBound(frame_size));
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<char> plain;
  std::string packed;
  /// The folder of the latest file; its neighbours follow it.
  std::string_view folder_name;
  Fd folder;
};

class Extraction {
 public:
  Extraction(const Pack& pack, const Fd& file, const Path& folder)
      : pack_(pack),
        file_(file),
        members_(pack.index().members),
        layout_(members_),
        folder_(folder),
        root_(open_folder(folder)),
        offsets_{kHeadSize} {
    for (const Frame& frame : pack.index().frames) offsets_.push_back(offsets_.back() + frame.size);
  }

  void run(Reporter& reporter) const {
    Step step(reporter, "Unpacking", layout_.size(), Reporter::Unit::bytes);
    prepare();
    for_each_frame<Unpacker>(
        pack_.index().frames.size(), pack_.index().frame_size, kUnpackingMemory,
        [&](Unpacker& tools, size_t number) { step.advance(unpack_frame(tools, number)); });
    finish();
  }

 private:
  // Such a file is written by several threads, so it stays writable until all are done.
  bool spans_frames(size_t member) const {
    const uint64_t size = members_[member].size;
    const uint64_t frame_size = pack_.index().frame_size;
    return size != 0 && layout_.offset_of(member) % frame_size + size > frame_size;
  }

  void prepare() const {
    for (const Member& member : members_) {
      if (member.kind == Member::Kind::folder &&
          ::mkdirat(root_.get(), member.path.c_str(), 0777) != 0)
        throw os_error("make the directory", folder_ / member.path);
    }
  }

  size_t unpack_frame(Unpacker& tools, size_t number) const {
    const Index& index = pack_.index();
    tools.packed.resize(index.frames[number].size);
    read_at(file_, offsets_[number], tools.packed, pack_.path());
    if (store::hash_content(tools.packed) != index.frames[number].hash)
      throw damaged_pack(pack_.path(), fmt::format("frame {} has a wrong checksum", number + 1));

    const uint64_t start = number * index.frame_size;
    const auto piece =
        std::span(tools.plain).first(std::min(index.frame_size, layout_.size() - start));
    if (ZSTD_decompressDCtx(tools.context.get(), piece.data(), piece.size(), tools.packed.data(),
                            tools.packed.size()) != piece.size()) {
      throw damaged_pack(pack_.path(),
                         fmt::format("frame {} does not expand to its stated size", number + 1));
    }
    // Or `tar` would make other files of this pack than envctl does.
    const auto compare = [&](std::span<char> found, std::string_view expected) {
      if (std::string_view(found.data(), found.size()) != expected)
        throw damaged_pack(pack_.path(), "its archive differs from its index");
    };
    layout_.walk(start, piece, compare,
                 [&](const TarLayout::Slice& slice) { write(tools, slice); });
    return piece.size();
  }

  void write(Unpacker& tools, const TarLayout::Slice& slice) const {
    const Member& member = members_[slice.member];
    const std::string_view parent = launch::folder_of(member.path);
    if (!tools.folder || parent != tools.folder_name) {
      tools.folder = open_file(folder_ / std::string(parent), O_PATH | O_DIRECTORY);
      tools.folder_name = parent;
    }
    const bool shared = spans_frames(slice.member);
    const Path path = folder_ / member.path;
    Fd out(::openat(tools.folder.get(), path.filename().c_str(),
                    O_WRONLY | O_CREAT | O_CLOEXEC | (shared ? 0 : O_EXCL),
                    member.mode() | (shared ? S_IWUSR : 0)));
    if (!out) throw os_error("create", path);
    write_at(out, slice.offset, {slice.bytes.data(), slice.bytes.size()}, path);
    out.close(path);
  }

  void finish() const {
    for (size_t i = 0; i < members_.size(); ++i) {
      const Member& member = members_[i];
      if (spans_frames(i))
        fs::permissions(folder_ / member.path, fs::remove_perms | fs::owner_write);
      if (member.kind != Member::Kind::link) continue;
      const std::string& original = members_[member.original].path;
      if (::linkat(root_.get(), original.c_str(), root_.get(), member.path.c_str(), 0) == 0)
        continue;
      // The file system has no hard links, or no more for this file.
      fs::copy_file(folder_ / original, folder_ / member.path);
    }
  }

  const Pack& pack_;
  const Fd& file_;
  const std::vector<Member>& members_;
  TarLayout layout_;
  const Path& folder_;
  Fd root_;
  std::vector<uint64_t> offsets_;
};

}  // namespace

Pack::Pack(const Path& path)
    : path_(path), file_(open_file(path, O_RDONLY | O_NONBLOCK)), index_(read_index(file_, path)) {}

void Pack::extract(const Path& folder, Reporter& reporter) const {
  Extraction(*this, file_, folder).run(reporter);
}

}  // namespace envctl::cluster
