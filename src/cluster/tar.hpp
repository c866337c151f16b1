// The tar stream of a list of members. It follows from the list alone: it holds no owner and no
// real date, so equal environments give equal bytes, and a reader can check every header.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cluster/index.hpp"

namespace envctl::cluster {

class TarLayout {
 public:
  /// The part of one member's bytes that lies within a piece of the stream.
  struct Slice {
    size_t member;
    uint64_t offset;  ///< Within the member.
    std::span<char> bytes;
  };
  /// Is given a part of the piece, and the header or padding that belongs there.
  using FramingVisitor = std::function<void(std::span<char>, std::string_view)>;

  /// `members` must outlive it.
  explicit TarLayout(std::span<const Member> members);

  uint64_t size() const;
  size_t piece_count(uint64_t piece_size) const { return (size() + piece_size - 1) / piece_size; }
  /// Where a member's bytes start.
  uint64_t offset_of(size_t member) const;

  /// Goes through `piece`, which stands for the stream from `start` on, and gives each byte of it
  /// to one of the visitors. An empty file is visited in the piece where its header ends.
  void walk(uint64_t start, std::span<char> piece, const FramingVisitor& on_framing,
            const std::function<void(const Slice&)>& on_file) const;

 private:
  std::string_view target_of(const Member& member) const;
  std::string header_of(const Member& member) const;

  std::span<const Member> members_;
  /// Where each member's header starts, and then where the last one's padding ends.
  std::vector<uint64_t> starts_;
};

}  // namespace envctl::cluster
