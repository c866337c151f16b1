#pragma once

#include "base/reporter.hpp"
#include "env/prefix.hpp"

namespace envctl::cluster {

/// The name of the one generation in a pack, whichever it was made from.
inline constexpr const char* kPackedGeneration = "g1";

struct Packed {
  uint64_t files = 0;
  uint64_t bytes = 0;  ///< Of the files, equal ones counted once.
  uint64_t size = 0;   ///< Of the pack.
};

/// Writes a prefix that holds only this generation. Its receipt says what goes in, so files that
/// strayed into it stay out, and a missing or altered one is refused. With `image_tools` (see
/// `write_image`), it is an image.
Packed pack(const env::Generation& generation, const Path& file, Reporter& reporter,
            const std::optional<Path>& image_tools = {});

}  // namespace envctl::cluster
