#pragma once

#include <functional>

#include "base/reporter.hpp"
#include "cluster/tar.hpp"

namespace envctl::cluster {

/// Fills a slice with its member's bytes. Several threads call it at once.
using SliceReader = std::function<void(const TarLayout::Slice&)>;

/// Writes the members of `index` as a pack, which takes its name only when it is whole. The bytes
/// do not depend on the number of threads. Returns its size.
uint64_t write_pack(Index index, const SliceReader& read, const Path& file, Reporter& reporter);

}  // namespace envctl::cluster
