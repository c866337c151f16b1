// A pack is a tar stream, cut into equal pieces that are compressed as separate zstd frames:
//
//   head     a skippable frame: "envctl pack", the format, the index's place and its checksum
//   frames   each holds `frame_size` bytes of the tar stream; the last holds the rest
//   index    a skippable frame that holds the compressed index
//
// `zstd -dc | tar x` passes over the two skippable frames. envctl reads them, and so knows before
// it writes anything what it will write, and where in the stream each file lies.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/arch.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace envctl::cluster {

/// There is no kind for a symlink, so no member can lead out of the tree.
struct Member {
  enum class Kind : char { folder = 'd', file = 'f', program = 'x', link = 'l' };

  Kind kind = Kind::file;
  std::string path;
  uint64_t size = 0;
  /// For a hard link, the number of the earlier member that has its bytes.
  size_t original = 0;

  bool has_bytes() const { return kind == Kind::file || kind == Kind::program; }
  mode_t mode() const { return kind == Kind::folder ? 0755 : kind == Kind::file ? 0444 : 0555; }
  bool operator==(const Member&) const = default;
};

struct Frame {
  uint64_t size = 0;  ///< Like the hash, of the compressed bytes.
  uint64_t hash = 0;

  bool operator==(const Frame&) const = default;
};

struct Index {
  Arch arch = Arch::x86_64;
  /// The oldest NVIDIA driver that runs the environment; empty if it needs none.
  std::string least_driver;
  /// Older branches that it runs on through its own `cuda-compat`; `*` for all.
  Strings compat_branches;
  /// Set if it holds JIT caches rather than an environment: the digest of the lock that they suit.
  std::string jit_lock;
  uint64_t frame_size = 4 << 20;
  /// A folder comes before what it holds.
  std::vector<Member> members;
  std::vector<Frame> frames;

  /// Names the pack by its contents.
  std::string digest() const;
  bool operator==(const Index&) const = default;
};

inline constexpr uint64_t kHeadSize = 48;

std::string format_index(const Index& index);
/// Refuses whatever could not be unpacked safely.
Index parse_index(std::string_view text);

/// Adds the head and the index to a file whose frames are in place. Returns its size.
uint64_t finish_pack(const Fd& file, const Index& index, const Path& path);
/// Throws if the file is no pack, is of a newer format, is cut off or has a damaged index.
Index read_index(const Fd& file, const Path& path);
Error damaged_pack(const Path& path, std::string_view why);

// Positioned input and output, which several threads may do on one file.
void read_at(const Fd& file, uint64_t offset, std::span<char> buffer, const Path& path);
void write_at(const Fd& file, uint64_t offset, std::string_view bytes, const Path& path);

}  // namespace envctl::cluster
