// The GPU code that nvcc embeds in an ELF file. Only the entries' headers are read.
#pragma once

#include <compare>
#include <string_view>
#include <vector>

#include "base/path.hpp"
#include "spec/cuda.hpp"

namespace envctl::elf {

struct GpuImage {
  GpuCode code;
  /// For PTX, the version of the language, which the driver must know; zero for a cubin.
  int ptx_major = 0;
  int ptx_minor = 0;

  Version ptx_version() const;
  auto operator<=>(const GpuImage&) const = default;
};

/// The distinct images of a whole ELF file, sorted; none if it holds no GPU code. Throws an Error
/// if a fatbin is malformed.
std::vector<GpuImage> gpu_images(std::string_view bytes);
/// The same for a file on disk. It is not mapped: the headers are thousands of small islands in a
/// gigabyte, and a fault on each would make far more of it resident.
std::vector<GpuImage> gpu_images_of_file(const Path& path);

}  // namespace envctl::elf
