// The index is a list of entries, each ended by a NUL, since a path may hold anything else:
//
//   driver VERSION      compat BRANCH      jit-lock DIGEST      arch NAME
//   frame-size BYTES      z SIZE HASH
//   d 0 PATH            f SIZE PATH        x SIZE PATH           l ORIGINAL PATH

#include "cluster/index.hpp"

#include <unistd.h>
#include <zstd.h>

#include <array>
#include <bit>
#include <climits>
#include <cstddef>
#include <unordered_map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "cluster/tar.hpp"
#include "launch/words.hpp"
#include "store/entry.hpp"

namespace envctl::cluster {
namespace {

constexpr uint32_t kPackFormat = 1;
// Ten times what the largest environments need.
constexpr uint64_t kMostIndexBytes = 128 << 20;
constexpr uint64_t kMostFrameBytes = 16 << 20;
constexpr uint64_t kMostStreamBytes = 1ULL << 44;

struct Skippable {
  uint32_t magic = ZSTD_MAGIC_SKIPPABLE_START;
  uint32_t length = 0;
};

// Every later format keeps the fields up to `format`.
struct Head {
  Skippable frame{.length = kHeadSize - sizeof(Skippable)};
  std::array<char, 12> name{"envctl pack"};
  uint32_t format = kPackFormat;
  uint64_t index_offset = 0;
  uint64_t index_size = 0;
  uint64_t index_hash = 0;
};
static_assert(sizeof(Head) == kHeadSize && std::endian::native == std::endian::little);

template <typename Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

uint64_t number_in(std::string_view text) {
  if (const auto number = parse_number(text)) return *number;
  throw Error("its index has {:?} instead of a number", text.substr(0, 40));
}

void parse_entry(std::string_view entry, Index& index) {
  const auto [key, value] = split_once(entry, " ");
  const auto [first, second] = split_once(value, " ");
  if (key == "d") {
    index.members.push_back({Member::Kind::folder, std::string(second)});
  } else if (key == "f" || key == "x") {
    index.members.push_back({Member::Kind{key[0]}, std::string(second), number_in(first)});
  } else if (key == "l") {
    index.members.push_back({Member::Kind::link, std::string(second), 0, number_in(first)});
  } else if (key == "z") {
    index.frames.push_back({number_in(first), number_in(second)});
  } else if (key == "frame-size") {
    index.frame_size = number_in(value);
  } else if (key == "driver") {
    index.least_driver = value;
  } else if (key == "arch") {
    index.arch = parse_arch(value);
  } else if (key == "jit-lock") {
    index.jit_lock = value;
  } else if (key == "compat") {
    index.compat_branches.emplace_back(value);
  } else {
    throw Error("its index has the unknown entry {:?}", key.substr(0, 40));
  }
}

void require_sound_members(const std::vector<Member>& members) {
  std::unordered_map<std::string_view, Member::Kind> seen{{"", Member::Kind::folder}};
  uint64_t total = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    const std::string_view path = member.path;
    const auto refuse = [&](std::string_view why) {
      throw Error("its member {:?} {}", path.substr(0, 200), why);
    };
    if (!is_contained(path) || path.size() >= PATH_MAX) refuse("is outside the environment");
    const auto parent = seen.find(launch::folder_of(path));
    if (parent == seen.end() || parent->second != Member::Kind::folder)
      refuse("has no parent directory");
    if (!seen.emplace(path, member.kind).second) refuse("is listed twice");
    if (member.kind == Member::Kind::link &&
        (member.original >= i || !members[member.original].has_bytes())) {
      refuse("links to a file that is not in the pack");
    }
    if (member.size > kMostStreamBytes - total) refuse("is larger than any disk");
    total += member.size;
  }
}

void require_sound_frames(const Index& index) {
  if (index.frame_size == 0 || index.frame_size > kMostFrameBytes)
    throw Error("its frame size of {} bytes is invalid", index.frame_size);
  const auto is_oversize = [&](const Frame& frame) {
    return frame.size > ZSTD_compressBound(index.frame_size);
  };
  if (index.frames.size() != TarLayout(index.members).piece_count(index.frame_size) ||
      std::ranges::any_of(index.frames, is_oversize)) {
    throw Error("its frames do not match the files that it lists");
  }
}

Head read_head(const Fd& file, const Path& path) {
  const uint64_t size = file_size(file, path);
  std::array<char, kHeadSize> bytes{};
  read_at(file, 0, std::span(bytes).first(std::min(size, kHeadSize)), path);
  const auto head = std::bit_cast<Head>(bytes);
  if (bytes_of(head).starts_with("hsqs"))
    throw Error("`{}` is an image", path)
        .hint("run from it with `envctl run --image`, or make a `.tar.zst` pack");
  if (!bytes_of(head).starts_with(bytes_of(Head()).substr(0, offsetof(Head, format))))
    throw Error("`{}` is not a pack", path).hint("make one with `envctl pack FILE`");
  if (head.format > kPackFormat) {
    throw Error("the pack `{}` has format {}, and this envctl reads up to {}", path, head.format,
                kPackFormat)
        .hint("use a newer envctl");
  }
  if (size < kHeadSize || head.index_offset > size || head.index_size > size - head.index_offset) {
    throw Error("the pack `{}` is truncated after {}", path, human_bytes(size))
        .hint("copy it again, or wait until the copy has finished");
  }
  return head;
}

std::string read_index_text(const Fd& file, const Head& head, const Path& path) {
  if (head.format != kPackFormat || head.index_size < sizeof(Skippable) ||
      head.index_size > kMostIndexBytes ||
      head.index_offset + head.index_size != file_size(file, path)) {
    throw Error("its header does not match its length");
  }
  std::string frame(head.index_size, '\0');
  read_at(file, head.index_offset, frame, path);
  if (store::hash_content(frame) != head.index_hash) throw Error("its index has a wrong checksum");
  const std::string_view packed = std::string_view(frame).substr(sizeof(Skippable));
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  std::string text(size <= kMostIndexBytes ? size : 0, '\0');
  if (size > kMostIndexBytes ||
      ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size()) != size) {
    throw Error("its index cannot be decompressed");
  }
  return text;
}

uint64_t end_of_frames(const Index& index) {
  uint64_t end = kHeadSize;
  for (const Frame& frame : index.frames) end += frame.size;
  return end;
}

}  // namespace

std::string Index::digest() const {
  return sha256(format_index(*this)).substr(0, 16);
}

std::string format_index(const Index& index) {
  std::string text;
  const auto add = [&](const auto&... fields) {
    text += fmt::to_string(fmt::join(std::tie(fields...), " "));
    text += '\0';
  };
  if (index.arch != Arch::x86_64) add("arch", stored_name(index.arch));
  if (!index.least_driver.empty()) add("driver", index.least_driver);
  for (const std::string& branch : index.compat_branches) add("compat", branch);
  if (!index.jit_lock.empty()) add("jit-lock", index.jit_lock);
  add("frame-size", index.frame_size);
  for (const Member& member : index.members) {
    add(static_cast<char>(member.kind),
        member.kind == Member::Kind::link ? member.original : member.size, member.path);
  }
  for (const Frame& frame : index.frames) add("z", frame.size, frame.hash);
  return text;
}

Index parse_index(std::string_view text) {
  Index index;
  while (!text.empty()) {
    const auto [entry, rest] = split_once(text, std::string(1, '\0'));
    parse_entry(entry, index);
    text = rest;
  }
  require_sound_members(index.members);
  require_sound_frames(index);
  return index;
}

uint64_t finish_pack(const Fd& file, const Index& index, const Path& path) {
  const std::string text = format_index(index);
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 3);
  if (ZSTD_isError(size) != 0) throw Error("cannot compress: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  frame.insert(0, bytes_of(Skippable{.length = static_cast<uint32_t>(size)}));
  const Head head{.index_offset = end_of_frames(index),
                  .index_size = frame.size(),
                  .index_hash = store::hash_content(frame)};
  write_at(file, head.index_offset, frame, path);
  write_at(file, 0, bytes_of(head), path);
  return head.index_offset + head.index_size;
}

Index read_index(const Fd& file, const Path& path) {
  const Head head = read_head(file, path);
  try {
    Index index = parse_index(read_index_text(file, head, path));
    if (end_of_frames(index) != head.index_offset)
      throw Error("its frames do not match its length");
    return index;
  } catch (const Error& error) {
    if (error.code() != 0) throw;
    throw damaged_pack(path, error.what());
  }
}

Error damaged_pack(const Path& path, std::string_view why) {
  return Error("the pack `{}` is damaged: {}", path, why)
      .hint("copy it again, or create it again with `envctl pack`");
}

void read_at(const Fd& file, uint64_t offset, std::span<char> buffer, const Path& path) {
  while (!buffer.empty()) {
    const ssize_t count =
        ::pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw os_error("read", path);
    if (count == 0) throw Error("`{}` became shorter while it was read", path);
    buffer = buffer.subspan(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
}

void write_at(const Fd& file, uint64_t offset, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw os_error("write", path);
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
}

}  // namespace envctl::cluster
