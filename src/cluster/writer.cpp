#include "cluster/writer.hpp"

#include <zstd.h>

#include <condition_variable>
#include <map>
#include <mutex>

#include "cluster/draft.hpp"
#include "cluster/parallel_frames.hpp"
#include "store/entry.hpp"

namespace envctl::cluster {
namespace {

// A quarter quicker than zstd's default of 3, for a few percent more bytes.
constexpr int kLevel = 2;
constexpr uint64_t kPackingMemory = 160 << 20;
// How many finished frames may wait for an earlier one, beside the one that each thread holds.
constexpr size_t kMostWaiting = 8;

struct Compressor {
  explicit Compressor(uint64_t frame_size)
      : plain(frame_size),
        room(ZSTD_compressBound(frame_size)),
        packed(std::make_unique_for_overwrite<char[]>(room)) {
    if (!context) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
    // For `zstd -d`, which does not know the index.
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  }

  std::string_view compress(std::span<const char> piece) const {
    const size_t size =
        ZSTD_compress2(context.get(), packed.get(), room, piece.data(), piece.size());
    if (ZSTD_isError(size) != 0) throw Error("cannot compress: {}", ZSTD_getErrorName(size));
    return {packed.get(), size};
  }

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<char> plain;
  size_t room;
  std::unique_ptr<char[]> packed;
};

// Puts frames in the file in their order, whichever order they are finished in.
class FrameQueue {
 public:
  FrameQueue(const Fd& file, const Path& path) : file_(file), path_(path) {}

  void put(size_t number, std::string_view frame) {
    std::unique_lock lock(mutex_);
    moved_.wait(lock,
                [&] { return abandoned_ || number == next_ || waiting_.size() < kMostWaiting; });
    if (abandoned_) return;
    if (number != next_) {
      waiting_.emplace(number, frame);
      return;
    }
    append(frame);
    while (const auto later = waiting_.extract(next_)) append(later.mapped());
    moved_.notify_all();
  }

  /// Frees the threads that wait for a frame that will not come.
  void abandon() {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    moved_.notify_all();
  }

 private:
  void append(std::string_view frame) {
    write_at(file_, offset_, frame, path_);
    offset_ += frame.size();
    ++next_;
  }

  const Fd& file_;
  const Path& path_;
  std::mutex mutex_;
  std::condition_variable moved_;
  std::map<size_t, std::string> waiting_;
  size_t next_ = 0;
  uint64_t offset_ = kHeadSize;
  bool abandoned_ = false;
};

}  // namespace

uint64_t write_pack(Index index, const SliceReader& read, const Path& file, Reporter& reporter) {
  const TarLayout layout(index.members);
  index.frames.resize(layout.piece_count(index.frame_size));
  const Draft draft(existing_folder_of(file));
  Fd out = open_file(draft.path() / "pack", O_WRONLY | O_CREAT | O_EXCL);
  FrameQueue queue(out, file);
  Step step(reporter, "Packing", layout.size(), Reporter::Unit::bytes);

  const auto copy = [](std::span<char> to, std::string_view text) {
    text.copy(to.data(), to.size());
  };
  const auto pack_frame = [&](Compressor& compressor, size_t number) {
    try {
      const uint64_t start = number * index.frame_size;
      const auto piece =
          std::span(compressor.plain).first(std::min(index.frame_size, layout.size() - start));
      layout.walk(start, piece, copy, read);
      const std::string_view frame = compressor.compress(piece);
      index.frames[number] = {frame.size(), store::hash_content(frame)};
      queue.put(number, frame);
      step.advance(piece.size());
    } catch (...) {
      queue.abandon();
      throw;
    }
  };
  for_each_frame<Compressor>(index.frames.size(), index.frame_size, kPackingMemory, pack_frame);

  const uint64_t size = finish_pack(out, index, file);
  out.close(file);
  make_folders(absolute_path(file).parent_path());
  rename_path(draft.path() / "pack", file);
  return size;
}

}  // namespace envctl::cluster
