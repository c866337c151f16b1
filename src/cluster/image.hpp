// An image is a SquashFS file system whose root is a prefix. After its last block, where other
// tools do not look, come:
//
//   head   "envctl image", the format, sizes and checksums
//   kit    a pack with the node's needs, and the programs that mount and unpack the image
//
// So a node needs neither a store nor a network.
#pragma once

#include "base/fd.hpp"
#include "cluster/writer.hpp"

namespace envctl::cluster {

/// Writes the members of `index`, in their order. `tools` is a prefix that has squashfs-tools and
/// squashfuse; if it is empty, the host's are used, now and on each node. Returns the size.
uint64_t write_image(Index index, const SliceReader& read, const Path& tools, const Path& file,
                     Reporter& reporter);

/// Whether `write_image` wrote this file, rather than another maker of SquashFS files.
bool is_own_image(const Path& path);

/// An image that is open, and that is known to be whole.
class Image {
 public:
  /// Reads all of it, unless it is as `pack` left it or has a mark in the folder of `marks`.
  Image(const Path& path, const std::function<Path()>& marks, Reporter& reporter);

  const Path& path() const { return path_; }
  /// Names it by its contents.
  const std::string& digest() const { return digest_; }

  /// Throws if this node cannot run the image. Returns the program: the kit's, which is put into
  /// `folder`, or else the host's. Empty if there is neither.
  Path tool(const std::string& name, const Path& folder) const;

 private:
  Path path_;
  Fd file_;
  std::string digest_;
  uint64_t kit_offset_ = 0;
  uint64_t kit_size_ = 0;
};

}  // namespace envctl::cluster
