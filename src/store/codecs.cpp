#include "store/codecs.hpp"

#include <bzlib.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <zlib.h>
#define ZSTD_STATIC_LINKING_ONLY  // For an allocator of our own.
#include <zstd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/limits.hpp"

namespace envctl::store {
namespace {

using fetch::kChunkBytes;

template <typename Byte>
Byte* as_bytes(std::span<const char> text) {
  return reinterpret_cast<Byte*>(const_cast<char*>(text.data()));
}

class Decoder : public Stream {
 public:
  explicit Decoder(Stream& input) : input_(input) {}

  std::string_view next() final {
    size_t filled = 0;
    while (filled < kChunkBytes) {
      if (!running_ && (filled > 0 || !start_next_stream())) break;
      const std::string_view in = input_.peek();
      const Progress progress = step(in, {buffer_.get() + filled, kChunkBytes - filled});
      input_.consume(progress.read);
      filled += progress.written;
      running_ = !progress.ended;
      if (running_ && in.empty() && progress.written == 0) throw malformed("it is truncated");
    }
    return {buffer_.get(), filled};
  }

 protected:
  struct Progress {
    size_t read;
    size_t written;
    bool ended;
  };

  virtual void start(std::string_view header) = 0;
  virtual Progress step(std::string_view in, std::span<char> out) = 0;

 private:
  static constexpr size_t kHeaderBytes = 18;

  // No stream starts with a NUL, and tape-minded writers pad with them.
  bool start_next_stream() {
    while (input_.peek().starts_with('\0')) input_.consume(1);
    if (input_.peek().empty()) return false;
    start(input_.peek(kHeaderBytes));
    return running_ = true;
  }

  Reader input_;
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  bool running_ = false;
};

class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(Stream& input) : Decoder(input) {
    if (inflateInit2(&state_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&state_); }

 private:
  void start(std::string_view /*header*/) override { inflateReset(&state_); }

  Progress step(std::string_view in, std::span<char> out) override {
    state_.next_in = as_bytes<Bytef>(in);
    state_.avail_in = in.size();
    state_.next_out = as_bytes<Bytef>(out);
    state_.avail_out = out.size();
    const int result = inflate(&state_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      throw malformed("its gzip data is damaged");
    }
    return {in.size() - state_.avail_in, out.size() - state_.avail_out, result == Z_STREAM_END};
  }

  z_stream state_{};
};

class Bzip2Decoder final : public Decoder {
 public:
  using Decoder::Decoder;
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&state_); }

 private:
  void start(std::string_view /*header*/) override {
    BZ2_bzDecompressEnd(&state_);
    if (BZ2_bzDecompressInit(&state_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  Progress step(std::string_view in, std::span<char> out) override {
    state_.next_in = as_bytes<char>(in);
    state_.avail_in = in.size();
    state_.next_out = out.data();
    state_.avail_out = out.size();
    const int result = BZ2_bzDecompress(&state_);
    if (result != BZ_OK && result != BZ_STREAM_END) throw malformed("its bzip2 data is damaged");
    return {in.size() - state_.avail_in, out.size() - state_.avail_out, result == BZ_STREAM_END};
  }

  bz_stream state_{};
};

// Most conda packages need a window of 8 MB, but those packed at zstd's top level need 128 MB.
// Decoders wait for their turn, so that a few of those do not decide the size of the process.
class WindowShare {
 public:
  explicit WindowShare(uint64_t bytes) : bytes_(bytes) {
    const auto fits = [&] {
      return bytes_ <= kAlwaysGranted || in_use_ == 0 || held_here_ > 0 ||
             in_use_ + bytes_ <= budget();
    };
    std::unique_lock lock(mutex_);
    freed_.wait(lock, fits);
    in_use_ += bytes_;
    ++held_here_;
  }
  WindowShare(const WindowShare&) = delete;
  WindowShare& operator=(const WindowShare&) = delete;
  ~WindowShare() {
    const std::lock_guard lock(mutex_);
    in_use_ -= bytes_;
    --held_here_;
    freed_.notify_all();
  }

 private:
  static uint64_t budget() { return std::max<uint64_t>(144 << 20, uint64_t{usable_cpus()} << 24); }

  static constexpr uint64_t kAlwaysGranted = 1 << 20;
  static inline std::mutex mutex_;
  static inline std::condition_variable freed_;
  static inline uint64_t in_use_ = 0;
  // A decoder that reads from another must not wait for it.
  static inline thread_local int held_here_ = 0;
  uint64_t bytes_;
};

// With malloc, each thread's heap would keep a window that it had freed. A block's length is kept
// in front of it.
constexpr size_t kBlockHeader = 64;

void* map_block(void* /*opaque*/, size_t size) {
  size += kBlockHeader;
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  *static_cast<size_t*>(start) = size;
  return static_cast<char*>(start) + kBlockHeader;
}

void unmap_block(void* /*opaque*/, void* block) {
  if (block == nullptr) return;
  void* start = static_cast<char*>(block) - kBlockHeader;
  ::munmap(start, *static_cast<size_t*>(start));
}

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(Stream& input) : Decoder(input), packed_size_(input.size()) {
    if (!state_) throw std::bad_alloc();
  }

 private:
  void start(std::string_view header) override {
    if (share_ || header.size() < 6) return;
    const bool single_segment = (header[4] & 0x20) != 0;
    uint64_t window = single_segment ? 1 << 27 : 1024ULL << (static_cast<uint8_t>(header[5]) >> 3);
    // Only as much of the window is touched as the content fills.
    window = std::min<uint64_t>(window, ZSTD_getFrameContentSize(header.data(), header.size()));
    share_.emplace(packed_size_ == 0 ? window : std::min(window, 32 * packed_size_));
  }

  Progress step(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(state_.get(), &to, &from);
    if (ZSTD_isError(result) != 0) {
      throw malformed(fmt::format("zstd says `{}`", ZSTD_getErrorName(result)));
    }
    return {from.pos, to.pos, result == 0};
  }

  uint64_t packed_size_;
  std::optional<WindowShare> share_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> state_{
      ZSTD_createDCtx_advanced({map_block, unmap_block, nullptr}), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Stream> decompress(Codec codec, Stream& input) {
  if (codec == Codec::gzip) return std::make_unique<GzipDecoder>(input);
  if (codec == Codec::bzip2) return std::make_unique<Bzip2Decoder>(input);
  return std::make_unique<ZstdDecoder>(input);
}

struct Inflater::State {
  inflate_state isal;
  std::array<char, kChunkBytes> buffer;
};

Inflater::Inflater() : state_(std::make_unique_for_overwrite<State>()) {}

Inflater::~Inflater() = default;

void Inflater::reset() {
  isal_inflate_init(&state_->isal);
}

std::string_view Inflater::next(Reader& input) {
  inflate_state& isal = state_->isal;
  isal.next_out = as_bytes<uint8_t>(state_->buffer);
  isal.avail_out = kChunkBytes;
  while (isal.block_state != ISAL_BLOCK_FINISH && isal.avail_out > 0) {
    const std::string_view in = input.peek();
    const uint32_t room = isal.avail_out;
    isal.next_in = as_bytes<uint8_t>(in);
    isal.avail_in = in.size();
    if (isal_inflate(&isal) != ISAL_DECOMP_OK) throw malformed("its deflate data is damaged");
    input.consume(in.size() - isal.avail_in);
    if (isal.block_state == ISAL_BLOCK_FINISH) {
      // It reads up to eight bytes ahead, which belong to whatever follows.
      const uint64_t ahead = isal.read_in >> (isal.read_in_length % 8);
      input.put_back(
          {reinterpret_cast<const char*>(&ahead), static_cast<size_t>(isal.read_in_length / 8)});
    } else if (in.empty() && isal.avail_out == room) {
      throw malformed("it is truncated");
    }
  }
  return {state_->buffer.data(), kChunkBytes - isal.avail_out};
}

uint32_t update_crc(uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, as_bytes<uint8_t>(bytes), bytes.size());
}

}  // namespace envctl::store
